"""Work that a turn waited for is not lost with the turn."""

from hydrant.agent.turn import Turn
from hydrant.domain.events import Ending


def with_results(turn: Turn, ending: Ending, notice: str) -> str:
    """The notice that ends a turn without an answer, and what its sub-agents had brought."""
    if ending in ("finished", "stopped") or turn.request.call:
        return notice
    calls = (call for step in turn.all_steps for call in step.calls)
    results = [call.result.content for call in calls if call.result and call.wait and call.wait.yields]
    if not results:
        return notice
    lead = "This is what the sub-agents reported. /tasks show ID gives the whole of one."
    return "\n\n".join([notice, lead, *results])
