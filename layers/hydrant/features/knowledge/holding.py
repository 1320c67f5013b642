"""A chat's documents go with the turns that brought them, and an agent's with the agent."""

from collections.abc import AsyncIterator, Mapping

from hydrant.agent.context import Services
from hydrant.agent.registry import Turns
from hydrant.domain.sessions import depth_of
from hydrant.features.knowledge import indexing, shelves
from hydrant.retrieval.index import Index
from hydrant.retrieval.scopes import Scope

Exported = AsyncIterator[Mapping[str, object]]


async def export(services: Services, session: str) -> Exported:
    if not depth_of(session):
        async for record in _records(services, shelves.of_chat(session)):
            yield record


async def export_agent(services: Services, agent: str) -> Exported:
    for readers, scope in shelves.of_owner(agent).items():
        async for record in _records(services, scope):
            yield {"readers": readers, **record}


async def forget_turns(services: Services, session: str, turns: Turns) -> None:
    """An upload takes along the copies of it that were indexed under other paths."""
    marks = {shelves.turn_mark(session, turn) for turn in turns.ids}
    documents = await shelves.listed(services.backend.table, shelves.of_chat(session))
    sent = {each.digest for each in documents if each.uploader and each.by in marks} - {""}
    # The copies first, as only the upload's row says what they are copies of.
    copies = [each for each in documents if not each.uploader and each.digest in sent]
    await indexing.remove(services, copies)
    await indexing.remove(services, [each for each in documents if each.by in marks])


async def forget_session(services: Services, session: str) -> None:
    if not depth_of(session):
        await _clear(services, shelves.of_chat(session))


async def forget_agent(services: Services, agent: str) -> None:
    """Its chats' documents go with their sessions."""
    for scope in shelves.of_owner(agent).values():
        await _clear(services, scope)


async def _clear(services: Services, scope: Scope) -> None:
    await Index(services).drop(scope)
    await shelves.clear(services.backend.table, scope)


async def _records(services: Services, scope: Scope) -> Exported:
    if not (documents := await shelves.listed(services.backend.table, scope)):
        return
    texts = {passage.id: passage.text async for passage in Index(services).passages(scope)}
    for each in documents:
        passages = [
            {"cited": each.name + place, "text": texts.get(name, "")} for name, place in each.places.items()
        ]
        yield {"name": each.name, "path": each.key, "at": each.at, "passages": passages}
