"""The `check` tool, and the gate that holds a turn's changed code to it."""

from hydrant.agent.registry import Registry
from hydrant.agent.tools import Effect, Tool
from hydrant.features.check import checking, gate, passes
from hydrant.sandbox import reach, running


def register(registry: Registry) -> None:
    registry.add_tool(
        Tool(
            checking.check,
            Effect.WORKSPACE,
            repeatable=True,
            cancel=running.cancel,
            assess=checking.assess,
            refine=reach.for_command,
        )
    )
    registry.add_review(gate.review)
    registry.add_holding(passes.HOLDING)
