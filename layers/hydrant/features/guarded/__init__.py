"""The guarded loop: a planner, an executor, a judge and a voice, which code holds to the record."""

from typing import get_args

from hydrant.agent.commands import ChatCommand, Invocation, Response, buttons_for
from hydrant.agent.outcomes import Ended
from hydrant.agent.registry import Registry, late
from hydrant.agent.settings import loop_of
from hydrant.agent.work import Work
from hydrant.config.guarded import LoopName
from hydrant.domain import events as ev
from hydrant.domain.errors import HydrantError
from hydrant.domain.sessions import agent_of

_ORDER = 100
_LOOPS = {
    "plain": "the model calls tools as it sees fit",
    "guarded": "a task is planned, done one checked call at a time, and judged",
}
_NOT_PERMISSIONS = "What needs approval is the same in both: that is `permissions.mode` in hydrant.yaml."

_advance = late("hydrant.features.guarded.stage", "advance")


def register(registry: Registry) -> None:
    registry.add_stage(take_step, _ORDER)
    registry.add_command(
        ChatCommand(
            "mode",
            "[plain|guarded]",
            "Choose the plain or guarded loop",
            mode,
            choices=lambda _: get_args(LoopName),
        )
    )


async def take_step(work: Work) -> Ended | bool:
    """A turn stays in the loop that it began in."""
    turn = work.turn
    if not turn.decisions and (turn.all_steps or work.loop != "guarded"):
        return False
    ended: Ended | None = await _advance(work)
    return ended or True


async def mode(invocation: Invocation) -> Response:
    config, agent = invocation.config, agent_of(invocation.session)
    if not (wish := invocation.request.text.strip().lower()):
        now = loop_of(config, agent, invocation.state.settings)
        return Response(
            f"This chat uses the {now} loop: {_LOOPS[now]}. {_NOT_PERMISSIONS}",
            buttons=buttons_for("mode", {name: name for name in _LOOPS if name != now}),
        )
    if wish not in _LOOPS:
        raise HydrantError(f"Send /mode plain or /mode guarded. {_NOT_PERMISSIONS}")
    when = ", from the next request on" if invocation.state.current else ""
    # With the agent's own choice, the chat follows when the configuration changes it.
    setting = ev.SettingChanged("loop", "" if wish == config.agent(agent).loop else wish)
    return Response(f"This chat now uses the {wish} loop{when}: {_LOOPS[wish]}.", (setting,), settles=True)
