"""Pipelines: graphs of sub-agents' tasks, in which a step starts as soon as those that it needs are done."""

from typing import Any

from hydrant.agent.commands import ChatCommand
from hydrant.agent.registry import Holding, Registry, late
from hydrant.agent.tools import Effect, Tool
from hydrant.features.pipelines import tools

# The alarm handlers. One is given a run's id, and the other that of a step which has not started.
ADVANCE = "pipeline.advance"
STEP_CANCELLED = "pipeline.step"


def register(registry: Registry) -> None:
    # A step's own calls pass the policy, so starting one changes nothing by itself.
    registry.add_tool(
        Tool(tools.run_pipeline, Effect.READS, repeatable=True, parallel=True, cancel=tools.cancel)
    )
    registry.add_tool(Tool(tools.list_pipelines, Effect.READS, repeatable=True, parallel=True))
    registry.add_tool(Tool(tools.save_pipeline, Effect.STEERS, trusted=True, repeatable=True))
    registry.add_tool(Tool(tools.delete_pipeline, Effect.STEERS, trusted=True))
    usage = "[show|run|delete NAME]"
    registry.add_command(
        ChatCommand(
            "pipelines",
            usage,
            "List, show, run or delete saved pipelines",
            late(f"{__name__}.command", "serve"),
        )
    )
    registry.add_subcommand("tasks retry", late(f"{__name__}.retrying", "serve"))
    for handler in (ADVANCE, STEP_CANCELLED):
        registry.add_alarm(handler, late(f"{__name__}.advancing", "on_news"))
    parts = ("export", "forget_turns", "forget_person", "export_agent", "forget_agent")
    hooks: dict[str, Any] = {part: late(f"{__name__}.holding", part) for part in parts}
    registry.add_holding(
        Holding("pipelines", "pipeline runs, and the pipelines that a person saved", **hooks)
    )
