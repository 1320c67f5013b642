"""The `python` tool."""

from hydrant.agent.registry import Registry
from hydrant.agent.tools import Effect, Tool
from hydrant.features.python.kernel import python
from hydrant.sandbox import reach, running


def register(registry: Registry) -> None:
    registry.add_tool(
        Tool(python, Effect.WORKSPACE, repeatable=True, cancel=running.cancel, refine=reach.for_command)
    )
