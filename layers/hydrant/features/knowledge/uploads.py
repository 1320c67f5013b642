"""Indexes a file that was sent to a chat, once the turn that it came with is answered."""

import posixpath

import msgspec

from hydrant.agent.context import Services
from hydrant.domain.errors import BackendError, HydrantError
from hydrant.domain.events import Attached
from hydrant.domain.inbox import Alarm
from hydrant.features.knowledge import shelves
from hydrant.features.knowledge.indexing import Indexer
from hydrant.features.knowledge.walking import Source, plain


async def index(services: Services, session: str, alarm: Alarm) -> str | None:
    """Only a failure is told."""
    upload, person = msgspec.json.decode(alarm.data, type=tuple[Attached, str])
    if (data := await services.backend.blobs.get(upload.blob)) is None:
        return None

    async def read() -> bytes:
        return data

    by, name = shelves.turn_mark(session, upload.turn), plain(upload.name)
    scope = shelves.of_chat(session)
    others = (each for each in await shelves.listed(services.backend.table, scope) if each.key != upload.path)
    if upload.path and any(each.name == name for each in others):
        name = posixpath.basename(upload.path)  # which is numbered, so that citations tell the two apart
    # Under its path in the workspace, so that `index_documents` does not store it a second time.
    source = Source(upload.path or f"/{upload.blob}", name, read)
    indexer = Indexer(services, scope, person=person, by=by, uploaded=True)
    try:
        await indexer.update(source.key, [source])
    except BackendError:
        raise
    except HydrantError as error:
        return f"I could not index {name} for later questions. {error}"
    return next(
        (f"I could not index {name} for later questions ({why})." for _, why in indexer.report.skipped), None
    )
