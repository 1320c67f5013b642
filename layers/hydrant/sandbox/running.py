"""Runs a job for a tool. It is bound to one sandbox in the journal before it is sent, and that sandbox's
runner never runs a call twice. So the tool can be repeated, and the job cannot.
"""

import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

import msgspec

from hydrant.agent.context import Call, Wait
from hydrant.domain.errors import ToolError
from hydrant.domain.records import Record, encode
from hydrant.domain.redaction import redact_cut
from hydrant.domain.sessions import derived_id, root_of
from hydrant.ports.sandboxes import CALL_SECONDS, Unreachable
from hydrant.sandbox import lifecycle, workspace
from hydrant.sandbox.lifecycle import GRACE_SECONDS, STARTING, Answer, Sandbox

_FIRST_WAIT = CALL_SECONDS - 2
_POLL_WAIT = 1
_GAP = re.compile(r"\n\[[\d,]+ bytes left out\]\n")
_UNKNOWN = (
    "The sandbox ended before this command's result came back, so its outcome is unknown: it may have run "
    "in full, in part or not at all. It was not run again. Check its effects before you repeat it."
)


class Binding(Record, frozen=True):
    sandbox: str
    seconds: int
    note: str = ""


@dataclass(frozen=True)
class Job:
    command: str
    seconds: int
    env: dict[str, str] = field(default_factory=dict)  # secrets, for this command alone
    full: bool = False  # it needs the programs of the full image


@dataclass(frozen=True)
class Finished:
    code: int
    output: str
    ending: Literal["exited", "timed_out", "cancelled"]


async def run(call: Call, job: Job) -> Finished | Wait:
    """Call it again with the same job after a `Wait`. It keeps its progress in the call's state."""
    if call.state:
        return await _resume(call, job)
    for _ in range(2):  # a sandbox that ended since its last use is replaced at once
        sandbox = await lifecycle.obtain(call.services, root_of(call.session))
        if sandbox is None:
            break
        try:
            if not await workspace.catch_up(call.services, sandbox):
                break
        except Unreachable:
            if await lifecycle.give_up_on(call.services, sandbox):
                continue
            break
        binding = await _bind(call, sandbox, job.seconds)
        try:
            answer = await _send(call, sandbox, binding, job, _FIRST_WAIT)
        except Unreachable as error:
            if error.sent:
                return await _lost_touch(call, sandbox, binding)
            await call.save("")
            if not await lifecycle.give_up_on(call.services, sandbox):
                break
        else:
            if answer.state != "retired":
                return await _outcome(call, sandbox, answer, binding)
            await call.save("")
            await lifecycle.discard(call.services, sandbox)
    return STARTING


async def cancel(call: Call) -> None:
    if call.state and (sandbox := (await _bound(call))[1]):
        with suppress(Unreachable):  # the command's own time-out still holds
            await lifecycle.ask(call.services, sandbox, "cancel", id=call.id)


async def _bind(call: Call, sandbox: Sandbox, seconds: int) -> Binding:
    reader = derived_id(call.session)[:12]
    news = not call.services.backend.sandboxes.keeps_workspace and reader not in sandbox.told
    began = datetime.fromtimestamp(sandbox.created, UTC).astimezone(call.services.config.zone)
    note = f"[This sandbox started empty at {began:%Y-%m-%d %H:%M}. Files from before then are gone.]\n"
    binding = Binding(sandbox.id, seconds, note if news else "")
    await call.save(encode(binding).decode())
    needed = int(time.time()) + seconds + GRACE_SECONDS
    if news or needed > sandbox.needed_until:
        # Reserving further ahead than is needed spares the next calls this write.
        until = max(needed + GRACE_SECONDS, sandbox.needed_until)
        await lifecycle.amend(call.services, sandbox, tell=reader if news else "", needed_until=until)
    return binding


async def _bound(call: Call) -> tuple[Binding, Sandbox | None]:
    binding = msgspec.json.decode(call.state, type=Binding)
    return binding, await lifecycle.find(call.services, root_of(call.session), binding.sandbox)


async def _resume(call: Call, job: Job) -> Finished | Wait:
    binding, sandbox = await _bound(call)
    if sandbox is None:
        raise ToolError(_UNKNOWN)
    try:
        answer = await _send(call, sandbox, binding, job, _POLL_WAIT)
    except Unreachable:
        return await _lost_touch(call, sandbox, binding)
    if answer.state == "retired":
        await lifecycle.discard(call.services, sandbox)
        raise ToolError("The sandbox stopped before the command reached it. Nothing was run. Try again.")
    return await _outcome(call, sandbox, answer, binding)


async def _send(call: Call, sandbox: Sandbox, binding: Binding, job: Job, wait: float) -> Answer:
    fields = {"id": call.id, "command": job.command, "secrets": job.env, "timeout": binding.seconds}
    return await lifecycle.ask(call.services, sandbox, "run", **fields, wait=wait)


async def _lost_touch(call: Call, sandbox: Sandbox, binding: Binding) -> Wait:
    if await lifecycle.give_up_on(call.services, sandbox):
        raise ToolError(_UNKNOWN)
    return _running(binding)


def _running(binding: Binding) -> Wait:
    return Wait("the command to end", binding.seconds + GRACE_SECONDS, poll=True)


def _mended(output: str) -> str:
    """The runner knows only this command's secrets, so its cut may have gone through another."""
    gap = _GAP.search(output)
    if not gap:
        return output
    head, tail = redact_cut(output[: gap.start()], output[gap.end() :])
    return head + gap[0] + tail


async def _outcome(call: Call, sandbox: Sandbox, answer: Answer, binding: Binding) -> Finished | Wait:
    if answer.state not in ("exited", "timed_out", "cancelled") or not await workspace.save(call, sandbox):
        return _running(binding)
    return Finished(answer.code, binding.note + (_mended(answer.output) or "[no output]"), answer.state)
