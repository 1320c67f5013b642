"""The `shell` tool, its background jobs, and commands that an owner runs by hand."""

from hydrant.agent.commands import ChatCommand
from hydrant.agent.registry import Registry
from hydrant.agent.tools import Effect, Tool
from hydrant.features.shell import by_hand, commands, jobs, watching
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
    registry.add_tool(Tool(jobs.list_jobs, Effect.READS, repeatable=True, parallel=True))
    registry.add_tool(Tool(jobs.read_job, Effect.READS, repeatable=True, parallel=True))
    registry.add_tool(Tool(jobs.kill_job, Effect.WORKSPACE, trusted=True, repeatable=True))
    registry.add_alarm(watching.HANDLER, watching.look)
    registry.add_holding(jobs.HOLDING)
    registry.add_command(ChatCommand("jobs", "[stop ID]", "List or stop background jobs", jobs.command))
    summary = "Run a command in this chat's sandbox"
    registry.add_command(ChatCommand("exec", "COMMAND", summary, by_hand.execute, "owner", private=True))
