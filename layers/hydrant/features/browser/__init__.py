"""The `browser` tool."""

from hydrant.agent.registry import Registry
from hydrant.agent.tools import Effect, Tool
from hydrant.features.browser import orders
from hydrant.sandbox import reach, running


def register(registry: Registry) -> None:
    registry.add_tool(
        Tool(
            orders.browser,
            Effect.WORKSPACE,
            repeatable=True,
            cancel=running.cancel,
            assess=orders.assess,
            refine=reach.for_command,
        )
    )
