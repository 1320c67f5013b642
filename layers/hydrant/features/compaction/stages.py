"""When a conversation is compacted. The modules that do it load only then."""

from hydrant.agent.outcomes import Ended
from hydrant.agent.work import Work
from hydrant.features.compaction.gauge import FULL, Cut, Gauge
from hydrant.ports.models import ModelError

NAME = "compact"


async def ahead(work: Work) -> Ended | bool:
    """A try that failed is not made again until the room is used up."""
    if work.turn.decisions:  # a guarded run bounds its own prompts
        return False
    gauge = Gauge(work)
    if work.turn.request.stage == NAME:
        from hydrant.features.compaction.compacting import on_request

        return await on_request(work, gauge)
    pressing = gauge.fullness * FULL >= 1
    if (pressing or not work.state.summary_tries) and (cut := gauge.when_full()):
        return await _compact(work, cut, pressing)
    return False


async def asking(work: Work) -> Ended | bool:
    """The plain step. Where a summary has not helped or cannot, that step leaves out the oldest turns."""
    state = work.state
    if state.summary and all(turn.answered < state.summary_seq for turn in reversed(state.turns)):
        return False
    try:
        return await work.ask(may_shrink=False) or True
    except ModelError as error:
        if error.failure != "overflow":
            raise
    cut = Gauge(work, refused=True).when_refused()
    return await _compact(work, cut, pressing=True) if cut else False


async def _compact(work: Work, cut: Cut, pressing: bool) -> bool:
    from hydrant.features.compaction.compacting import by_itself

    return await by_itself(work, cut, pressing)
