"""The passages that travel with a request."""

import asyncio
import logging

from hydrant.agent.hooks import Marking, Moment
from hydrant.agent.prompt import as_data
from hydrant.domain.errors import HydrantError
from hydrant.domain.sessions import agent_of
from hydrant.features.knowledge import SETTING, finding, shelves
from hydrant.features.knowledge.relevance import Topic
from hydrant.retrieval.index import Index

log = logging.getLogger(__name__)

_SECONDS = 10
_MOST = 6
_BYTES_PER_TOKEN = 3
_TITLE = f"Passages from documents that may bear on this (search_documents finds more). {finding.CITE}"
_UNMATCHED = "Documents are indexed here. If the request may be about them, use search_documents."
_ATTACHED = "To find what is left out of a long attachment, use index_documents and then search_documents."


async def briefing(moment: Moment) -> str:
    request, config = moment.turn.request, moment.services.config
    is_off = moment.state.settings_for(request).get(SETTING) == "off" or not config.knowledge.tokens
    may_search = config.agent(agent_of(moment.session)).tools.allows("search_documents")
    if is_off or request.call or request.stage or not may_search:
        return ""
    try:
        async with asyncio.timeout(_SECONDS):
            passages = await _passages(moment)
    except (HydrantError, TimeoutError) as error:  # an answer without them is better than none
        log.warning("The documents of %s could not be searched: %r", moment.session, error)
        return "The documents could not be searched just now."
    if not any(each.kind == "document" for each in request.attachments):
        return passages
    return type(passages)(f"{passages}\n{_ATTACHED}".strip())


async def _passages(moment: Moment) -> str:
    services, state, turn = moment.services, moment.state, moment.turn
    request, settings = turn.request, services.config.knowledge
    if not (topic := Topic(request.text, settings.similarity)).terms:
        return ""
    scopes = shelves.readable(moment.session, request, state.swayed or state.follows_another(turn))
    if not (seen := await Index(services).look(scopes)):
        return ""
    found = await finding.find(
        services, seen, request.text, _MOST, person=request.person, wanted=topic.matches
    )
    if not found:
        return _UNMATCHED
    # A run starts with an empty transcript.
    carried = [] if request.own_run else [each.context for each in moment.seen]
    room, shown = settings.tokens * _BYTES_PER_TOKEN - len(_TITLE) - len(as_data("")) - 1, []
    for passage in map(str, found):
        size, as_sent = len(passage.encode()) + 2, as_data(passage).partition("\n")[2].rpartition("\n")[0]
        if size <= room:
            room -= size  # also for one that the model has, or each repeat would bring worse ones
            if not any(as_sent in context for context in carried):
                shown.append(passage)
    body = as_data("\n\n".join(shown))
    return Marking(f"{_TITLE}\n{body}") if shown else _UNMATCHED
