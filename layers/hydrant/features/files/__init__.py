"""The tools that work on files."""

from hydrant.agent.registry import Registry
from hydrant.agent.tools import Effect, Tool
from hydrant.features.files import sending


def register(registry: Registry) -> None:
    registry.add_tool(
        Tool(sending.send_file, Effect.WORKSPACE, repeatable=True, core=True, assess=sending.assess)
    )
