"""A turn that changed code and has no passing check since is sent back once, and then says so."""

from hydrant.agent.hooks import Moment, Remark, SendBack
from hydrant.domain.sessions import depth_of
from hydrant.features.check import passes
from hydrant.features.check.changes import Changes

SENT_BACK = (
    "Your answer was not sent: you changed code, and no check has passed since. Call use_tool with the name "
    '"check" and the arguments {}, mend what it finds, and then give your whole answer again. If it cannot '
    "pass, say why."
)
UNVERIFIED = "Unverified: I changed code, and no check has passed since."
_STEPS_NEEDED = 2  # a check and an answer


async def review(moment: Moment) -> SendBack | Remark | None:
    services, turn = moment.services, moment.turn
    acted = any(call.started for step in turn.steps for call in step.calls)
    # Sub-agents share the workspace and may be in the middle of each other's work, so their root answers.
    if not acted or depth_of(moment.session) or not services.config.check.gate:
        return None
    changes = await Changes.of(services, moment.session, turn.request)
    if not changes.code:
        return None
    covered = await passes.covered(
        services.backend.table, moment.session, turn.request.root.turn, changes.code
    )
    if not await changes.written(changes.code.keys() - covered):
        return None
    if SENT_BACK in turn.sent_back or len(turn.steps) + _STEPS_NEEDED > services.config.limits.steps:
        return Remark(UNVERIFIED)
    return SendBack(SENT_BACK)
