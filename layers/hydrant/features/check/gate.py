"""A turn that changed code and has no passing check since is sent back once, and then says so."""

from functools import partial

from hydrant.agent.hooks import Moment, Remark, SendBack
from hydrant.domain.sessions import delegation_of
from hydrant.features.check import passes
from hydrant.features.check.changes import Changes
from hydrant.features.check.incidental import incidental

SENT_BACK = (
    "Your answer was not sent: you changed code, and no check has passed since. Call use_tool with the name "
    '"check" and the arguments {}, mend what it finds, and then give your whole answer again. If it cannot '
    "pass, say why."
)
UNVERIFIED = "Unverified: I changed code, and no check has passed since."
UNTESTED = "Unverified: I changed code that has no tests, so it was only linted."
_STEPS_NEEDED = 2  # a check and an answer


async def review(moment: Moment) -> SendBack | Remark | None:
    services, turn = moment.services, moment.turn
    acted = any(call.started for step in turn.steps for call in step.calls)
    # Sub-agents share the workspace and may be in the middle of each other's work, so their root answers.
    if not acted or delegation_of(moment.session) or not services.config.check.gate:
        return None
    changes = await Changes.of(services, moment.session, turn.request)
    if not changes.code:
        return None
    calls = [each.call for step in turn.all_steps for each in step.calls if each.started]
    own = changes.code.keys() - await incidental(changes, calls)
    if not await _unchecked(moment, changes, own, tested=True):
        return None
    if not await _unchecked(moment, changes, own, tested=False):
        return Remark(UNTESTED)  # another check would show no more
    if SENT_BACK in turn.sent_back or len(turn.all_steps) + _STEPS_NEEDED > services.config.limits.steps:
        return Remark(UNVERIFIED)
    return SendBack(SENT_BACK)


async def _unchecked(moment: Moment, changes: Changes, own: set[str], tested: bool) -> bool:
    table, turn = moment.services.backend.table, moment.turn.request.root.turn
    covered = partial(passes.covered, table, moment.session, turn, tested=tested)
    left = own - await covered(changes.code)
    if (last := await changes.last_written(left)) is None:
        return False
    # Git may have moved on from checked work, as by going back to the main branch.
    return await changes.last_written(left - await covered(changes.code_after(last))) is not None
