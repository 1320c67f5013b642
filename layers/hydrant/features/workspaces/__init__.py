"""What people can do with a workspace: undo a turn, share it, export it and erase it."""

from hydrant.agent.commands import ChatCommand
from hydrant.agent.registry import Registry
from hydrant.features.workspaces import holding, sharing, undo


def register(registry: Registry) -> None:
    registry.add_command(
        ChatCommand(
            "undo", "[TURNS]", "Put the files back as before the last turn that changed them", undo.undo
        )
    )
    registry.add_command(
        ChatCommand("workspace", sharing.USAGE, "See the workspace's size, or share one", sharing.workspace)
    )
    registry.add_holding(holding.HOLDING)
    registry.add_sweep(holding.sweep)
