"""What the two tools do."""

from hydrant.agent.context import Call, Output
from hydrant.domain.errors import BackendError, HydrantError, ToolError
from hydrant.features.knowledge import finding, shelves
from hydrant.features.knowledge.indexing import Indexer
from hydrant.features.knowledge.walking import Walk, plain
from hydrant.retrieval.index import Index
from hydrant.sandbox import places

MAX_FILES = 2000
_MOST = 8
_NAMED = 10
_MOST_TAGS = 200


async def search(call: Call, query: str, file: str) -> Output:
    services, request = call.services, call.request
    seen = await Index(services).look(shelves.readable(call.session, request, request.swayed))
    if not seen:
        return Output("No documents are indexed for this chat. index_documents adds a file or folder.")
    tags = []
    for head in seen if file else ():
        documents = await shelves.listed(services.backend.table, head.contents.scope)
        tags += [each.tag for each in documents if each.is_called(file)]
    if file and not 0 < len(tags) <= _MOST_TAGS:
        raise ToolError(f"{len(tags):,} documents have such a name. Give another, or none.")
    if not (found := await finding.find(services, seen, query, _MOST, person=request.person, tags=tags)):
        return Output("No passage matches. Try other words.")
    return Output("\n\n".join([*map(str, found), finding.CITE]), untrusted=True)


async def index(call: Call, path: str) -> str:
    place = await places.resolve(call, path)
    if place.entry is None:
        raise ToolError(f"{place.shown}: No such file or folder.")

    def is_hidden(inner: str) -> bool:
        return bool((place.mount and place.mount.hides(inner)) or places.denied(call, place.name_of(inner)))

    by = shelves.turn_mark(call.session, call.request.id)
    indexer = Indexer(call.services, shelves.of_chat(call.session), person=call.request.person, by=by)
    walk = Walk(place.files, place.name_of(""), places.WORKSPACE, is_hidden, MAX_FILES)
    sources, indexer.report.skipped = await walk.of(place.entry)
    try:
        await indexer.update(plain(place.shown), sources)
    except BackendError:
        raise
    except HydrantError as error:
        raise ToolError(str(error)) from None
    return "\n".join([indexer.report.summary, *indexer.report.reasons(_NAMED)])
