"""`/triggers`, and the erasure of the triggers that owners have made."""

from hydrant.agent.commands import ChatCommand
from hydrant.agent.registry import Registry
from hydrant.features.triggers import commands, holding


def register(registry: Registry) -> None:
    summary = "List, add or remove the webhooks that start a task"
    registry.add_command(ChatCommand("triggers", commands.USAGE, summary, commands.command, "owner"))
    registry.add_holding(holding.HOLDING)
