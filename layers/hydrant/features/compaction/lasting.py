"""Saves the facts that should outlast a summary, each in the name of whoever said it."""

import logging
from collections.abc import Iterable

from msgspec.structs import replace

from hydrant.agent.turn import Turn
from hydrant.agent.work import Work
from hydrant.domain.errors import BackendError, HydrantError
from hydrant.memories.drafts import Draft
from hydrant.memories.store import remember

log = logging.getLogger(__name__)


def is_marked(work: Work) -> bool:
    """A model that reads several people at once can give one's words to another."""
    requests = [turn.request for turn in work.state.turns]
    several = len({request.person for request in requests}) > 1
    return work.state.untrusted or (several and any(each.rights.role != "owner" for each in requests))


async def save(work: Work, facts: Iterable[tuple[Turn, str]]) -> None:
    """Safe to repeat. Each has the date of its request, so that it undoes nothing that was said since."""
    for turn, fact in (each for each in facts if _is_source(each[0])):
        request = replace(work.state.marked(turn.request), untrusted=is_marked(work))
        try:
            await remember(work.services, work.session, request, Draft(fact), "compaction", turn.at)
        except BackendError:
            raise
        except HydrantError as error:
            log.info("A fact from %s was not saved: %s", work.session, error)


def _is_source(turn: Turn) -> bool:
    """Only what a person said. What they had remembered at the time, they may have had forgotten since."""
    calls = (call.call.name for step in turn.all_steps for call in step.calls)
    return not (turn.request.errand or turn.request.origin or "remember" in calls)
