"""Skills: instructions and files for a kind of task, found by search and loaded on demand."""

from hydrant.agent.registry import Registry
from hydrant.agent.tools import Effect, Tool
from hydrant.features.skills import folders, using


def register(registry: Registry) -> None:
    registry.add_source(folders.Folder(folders.BUNDLED))
    # It writes only its own copies, so a read-only agent may use it.
    shelf = using.Shelf(registry.sources)
    registry.add_tool(Tool(shelf.use_skill, Effect.READS, trusted=True, repeatable=True))
