"""The `shell` tool."""

from hydrant.agent.registry import Registry
from hydrant.agent.tools import Effect, Tool
from hydrant.features.shell import commands
from hydrant.sandbox import reach, running


def register(registry: Registry) -> None:
    registry.add_tool(
        Tool(
            commands.shell,
            Effect.WORKSPACE,
            repeatable=True,
            core=True,
            cancel=running.cancel,
            assess=commands.assess,
            refine=reach.for_command,
            check=commands.check,
        )
    )
