"""Tools that the agent writes for itself. Their code only ever runs in a sandbox."""

from functools import partial
from typing import Any

from hydrant.agent.registry import Holding, Registry, late
from hydrant.agent.shelves import Stored
from hydrant.agent.tools import Effect, Tool
from hydrant.features.selfmade.tools import Workshop
from hydrant.sandbox import reach, running

KIND = "selfmade"

_run = late(f"{__name__}.calling", "run")


def register(registry: Registry) -> None:
    for tool in Workshop(registry).tools:
        registry.add_tool(tool)
    registry.add_builder(KIND, _build)
    registry.add_subcommand("tools", partial(late(f"{__name__}.command", "serve"), registry))
    parts = ("export", "forget_person", "export_agent", "forget_agent")
    hooks: dict[str, Any] = {part: late(f"{__name__}.holding", part) for part in parts}
    registry.add_holding(Holding("tools", "the tools that a person had the agent make", **hooks))


def _build(name: str, stored: Stored) -> Tool:
    # A sandbox's runner never runs a job twice, so a call can be taken up again.
    return Tool(
        partial(_run, name, stored.data),
        Effect.WORKSPACE,
        refine=reach.for_command,
        repeatable=True,
        cancel=running.cancel,
        given=stored.spec,
    )
