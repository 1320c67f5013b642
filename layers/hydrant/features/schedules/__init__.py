"""Scheduled jobs: reminders, tasks for the agent and saved pipelines. Each part loads when it is used."""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hydrant.agent.registry import Registry


def register(registry: "Registry") -> None:
    from hydrant.agent.commands import ChatCommand
    from hydrant.agent.registry import Holding
    from hydrant.features.schedules.tools import TOOLS

    for tool in TOOLS:
        registry.add_tool(tool)
    for name, usage, summary in (
        ("notify", "WHEN TEXT", "Set a reminder, such as /notify daily 09:00 Stretch."),
        ("schedule", "[WHEN TASK|ACTION ID]", "Schedule a task, or list and manage this chat's jobs."),
    ):
        registry.add_command(ChatCommand(name, usage, summary, _late("commands", name)))
    for step in ("due", "arm", "look", "sent", "ended"):
        registry.add_alarm(f"schedule.{step}", _late("firing", step))
    registry.add_alarm("reminder", _late("firing", "plain_reminder"))
    registry.add_sweep(_late("declared", "sweep"))
    registry.add_sweep(_late("firing", "sweep"))
    erasers = ("forget_session", "forget_turns", "forget_person", "forget_agent")
    parts: dict[str, Any] = {name: _late("erasure", name) for name in ("export", *erasers)}
    registry.add_holding(Holding("schedules", "reminders and scheduled jobs", **parts))


def _late(module: str, name: str) -> Callable[..., Any]:
    return lambda *arguments: getattr(importlib.import_module(f"{__name__}.{module}"), name)(*arguments)
