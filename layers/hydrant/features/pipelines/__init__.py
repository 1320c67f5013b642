"""Pipelines: graphs of sub-agents' tasks, in which a step starts as soon as those that it needs are done."""

from hydrant.agent.commands import ChatCommand
from hydrant.agent.registry import Registry
from hydrant.agent.tools import Effect, Tool
from hydrant.features.pipelines import advancing, command, holding, retrying, runs, tools


def register(registry: Registry) -> None:
    # A step's own calls pass the policy, so starting one changes nothing by itself.
    registry.add_tool(
        Tool(tools.run_pipeline, Effect.READS, repeatable=True, parallel=True, cancel=tools.cancel)
    )
    registry.add_tool(Tool(tools.list_pipelines, Effect.READS, repeatable=True, parallel=True))
    registry.add_tool(Tool(tools.save_pipeline, Effect.STEERS, trusted=True, repeatable=True))
    registry.add_tool(Tool(tools.delete_pipeline, Effect.STEERS, trusted=True))
    usage = "[show|run|delete NAME]"
    registry.add_command(
        ChatCommand("pipelines", usage, "List, show, run or delete saved pipelines", command.serve)
    )
    registry.add_subcommand("tasks retry", retrying.serve)
    registry.add_alarm(runs.ADVANCE, advancing.on_news)
    registry.add_alarm(runs.STEP_CANCELLED, advancing.on_news)
    registry.add_holding(holding.HOLDING)
