"""MCP servers: their tools, resources and prompts as stored tools, and `/mcp` for owners."""

from collections.abc import Callable
from functools import partial
from typing import Any

from hydrant.agent.commands import ChatCommand
from hydrant.agent.context import Services
from hydrant.agent.hooks import Moment
from hydrant.agent.registry import Holding, Registry, late
from hydrant.agent.shelves import Stored
from hydrant.agent.tools import Effect, Intent, Tool
from hydrant.domain.records import encode
from hydrant.domain.sessions import agent_of, derived_id
from hydrant.ports.backend import Backend
from hydrant.ports.mcp import Remote

KIND = "mcp"
USAGE = "[list|add JSON|VERB NAME]"
CONNECT_ALARM = "mcp.connect"
REFRESH_ALARM = "mcp.refresh"
STOCK = "mcp."
# A stored tool's data is `WAY:MARK SCOPE`, or the last of these alone.
HTTP, STDIO, STAND_IN = "http", "stdio", "stand-in"

Remotes = Callable[[Backend], Remote]


def register(registry: Registry, remotes: Remotes) -> None:
    def bound(module: str, name: str) -> Any:
        return partial(late(f"{__name__}.{module}", name), remotes)

    registry.add_builder(KIND, partial(_build, bound("calling", "run")))
    summary = "Manage MCP servers"
    registry.add_command(ChatCommand("mcp", USAGE, summary, bound("command", "serve"), "owner", private=True))
    registry.add_alarm(CONNECT_ALARM, bound("connecting", "carry_on"))
    registry.add_alarm(REFRESH_ALARM, late(f"{__name__}.upkeep", "refresh"))
    registry.add_sweep(late(f"{__name__}.upkeep", "sweep"))
    registry.add_briefing(_follow_the_file)
    parts = ("export", "forget_session", "forget_person", "export_agent", "forget_agent")
    hooks: dict[str, Any] = {part: late(f"{__name__}.holding", part) for part in parts}
    registry.add_holding(Holding(KIND, "the MCP servers that a person added or signed in to", **hooks))


def declared_stock(services: Services, agent: str) -> set[str]:
    """Names what hydrant.yaml declares, so that a turn sees a change there without a read of its own."""
    declared = services.config.agent(agent).mcp
    return {STOCK + derived_id(encode(declared).decode())} if declared else set()


def is_behind(services: Services, agent: str) -> bool:
    return {each for each in services.stocked if each.startswith(STOCK)} != declared_stock(services, agent)


async def _follow_the_file(moment: Moment) -> str:
    if is_behind(moment.services, agent := agent_of(moment.session)):
        await late(f"{__name__}.upkeep", "follow_the_file")(moment.services, agent)
    return ""


_cancel = late(f"{__name__}.calling", "cancel")
_refine = late(f"{__name__}.bridge", "refine")


def _build(run: Any, server: str, stored: Stored) -> Tool:
    function = partial(run, server, stored)
    scope = stored.data.partition(" ")[2]
    assess = (lambda **_: Intent(Effect.OUTSIDE, (scope,))) if scope else None
    if stored.data.startswith(HTTP):
        return Tool(function, Effect.OUTSIDE, assess=assess, given=stored.spec)
    # A sandbox's runner never runs a job twice, so such a call can be taken up again.
    return Tool(
        function,
        Effect.WORKSPACE if stored.data == STAND_IN else Effect.OUTSIDE,
        assess=assess,
        refine=partial(_refine, server),
        repeatable=True,
        cancel=partial(_cancel, server),
        given=stored.spec,
    )
