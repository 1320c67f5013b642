"""What happens around the run of an errand: its briefing, its silence, and the way of its answer."""

from hydrant.agent.registry import Registry
from hydrant.agent.tools import Effect, Tool
from hydrant.domain.inbox import RUN_ENDED
from hydrant.features.errands import reporting, running, said
from hydrant.sandbox import checks


def register(registry: Registry) -> None:
    registry.add_briefing(running.brief)
    registry.add_tool(Tool(running.stay_silent, Effect.READS, trusted=True, repeatable=True, always=True))
    registry.add_alarm(RUN_ENDED, reporting.report)
    registry.add_alarm(reporting.SENT, reporting.conclude)
    registry.add_holding(said.HOLDING)
    registry.add_holding(checks.HOLDING)
