"""Sub-agents: ordinary sessions, started by a fan-out, whose answers end the calls that asked for them."""

from functools import partial

from hydrant.agent.commands import ChatCommand
from hydrant.agent.registry import Registry
from hydrant.agent.tools import Effect, Tool
from hydrant.features.subagents import child, commands, erasure, reporting, spawn
from hydrant.sessions.tasks import progress, starting


def register(registry: Registry) -> None:
    registry.add_tool(
        Tool(
            spawn.spawn_agent,
            # A child's own calls pass the policy, so starting one changes nothing by itself.
            Effect.READS,
            repeatable=True,
            parallel=True,
            core=True,
            launch=spawn.launch,
            cancel=spawn.cancel,
        )
    )
    registry.add_tool(Tool(spawn.read_result, Effect.READS, repeatable=True, parallel=True))
    registry.add_tool(Tool(reporting.report_progress, Effect.READS, trusted=True, repeatable=True))
    registry.add_command(
        ChatCommand(
            "tasks",
            commands.USAGE,
            "Show sub-agents and pipelines with their time and cost, or cancel them",
            partial(commands.tasks, registry.subcommands),
        )
    )
    registry.add_briefing(child.briefing)
    registry.add_channel(starting.CHANNEL, child.ParentChannel)
    registry.add_alarm(progress.HANDLER, reporting.show)
    registry.add_holding(erasure.HOLDING)
