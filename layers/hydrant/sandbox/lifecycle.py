"""One sandbox per root session: its row in the table, and how it starts, is reached and ends."""

import secrets
import time
from contextlib import suppress
from typing import Annotated, Any, Literal, TypeVar, overload

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from hydrant.agent.budgets import charge_sandbox
from hydrant.agent.context import Call, Services, Wait
from hydrant.domain.errors import ToolError
from hydrant.domain.inbox import Alarm
from hydrant.domain.records import Record, encode, stamp
from hydrant.domain.sessions import agent_of, derived_id, root_of
from hydrant.ports.sandboxes import CannotStart, Launch, Unreachable
from hydrant.ports.table import ConditionFailed, Delete, Equals, Key, Missing, Put, Update, Value
from hydrant.sandbox import shapes

IDLE_ALARM = "sandbox_idle"
PARTITION = "sandboxes"
START_SECONDS = 300
# Covers the longest pause between two polls, and the return of a dead worker's ring.
GRACE_SECONDS = 180
_SILENT_SECONDS = 60
STARTING = Wait("the sandbox to start", START_SECONDS + GRACE_SECONDS, poll=True)

T = TypeVar("T")


class Sandbox(Record, frozen=True):
    """The row is written before the sandbox is started, so one without a row is a stray."""

    root: str = msgspec.field(name="sk")
    id: str
    secret: str
    created: int
    needed_until: int  # no command that was sent to it can last beyond this
    handle: str = ""
    address: str = ""  # set once its runner has answered
    silent_since: int = 0
    told: tuple[str, ...] = ()  # the sessions that know that it began empty, as digests
    stocked: str = ""  # a digest of the uploads that it was last given

    @property
    def key(self) -> Key:
        return Key(PARTITION, self.root)


class Answer(Record, frozen=True):
    """All that is taken from a runner."""

    state: Literal["ready", "retired", "running", "exited", "timed_out", "cancelled", "failed"]
    code: Annotated[int, Meta(ge=0, le=255)] = 0
    output: Annotated[str, Meta(max_length=25_000)] = ""
    idle: Annotated[float, Meta(ge=0)] = 0
    ids: frozenset[str] = frozenset()  # of the uploads that it lacks
    # A piece of a file, the whole file's size and the time of its last change.
    data: bytes = b""
    size: int = 0
    changed: int = 0


async def find(services: Services, root: str, only: str = "") -> Sandbox | None:
    """With `only`, a sandbox that has replaced the one with that id does not count."""
    row = await services.backend.table.get(Key(PARTITION, root))
    return msgspec.convert(row, Sandbox) if row and only in ("", row["id"]) else None


async def for_call(call: Call, *, full: bool = False) -> Sandbox | Wait:
    return await obtain(call.services, root_of(call.session), full=full) or STARTING


async def obtain(services: Services, root: str, *, full: bool = False) -> Sandbox | None:
    """The root session's sandbox, or None while it starts. It may have died since it last answered."""
    sandbox = await find(services, root)
    if sandbox and not sandbox.address and time.time() > sandbox.needed_until:
        await discard(services, sandbox)  # left half started by a call that nobody waits for any more
        sandbox = None
    sandbox = sandbox or await _claim(services, root)
    if sandbox is None or sandbox.address:
        return sandbox
    try:
        return await _bring_up(services, sandbox)
    except CannotStart as error:
        await discard(services, await find(services, root, sandbox.id) or sandbox)
        raise ToolError(f"The sandbox could not start, so nothing was run. {error}") from None


@overload
async def ask(services: Services, sandbox: Sandbox, op: str, *, into: type[T], **arguments: object) -> T: ...
@overload
async def ask(services: Services, sandbox: Sandbox, op: str, **arguments: object) -> Answer: ...
async def ask(
    services: Services, sandbox: Sandbox, op: str, *, into: Any = Answer, **arguments: object
) -> Any:
    request = encode({"op": op, **arguments}).decode()
    text = await services.backend.sandboxes.call(sandbox.address, sandbox.secret, request)
    try:
        answer = msgspec.json.decode(text, type=into)
    except (msgspec.DecodeError, RecursionError):
        raise Unreachable("its answer makes no sense", sent=True) from None
    if sandbox.silent_since:
        await amend(services, sandbox, silent_since=0)
    return answer


async def give_up_on(services: Services, sandbox: Sandbox) -> bool:
    """After a call that failed: discard the sandbox if it is dead or has long been silent, and say so."""
    status = await services.backend.sandboxes.status(sandbox.handle)
    if status.phase == "running":
        if not sandbox.silent_since:
            await amend(services, sandbox, silent_since=int(time.time()))
            return False
        if time.time() < sandbox.silent_since + _SILENT_SECONDS:
            return False
    await discard(services, sandbox)
    return True


async def amend(services: Services, sandbox: Sandbox, *, tell: str = "", **fields: Value) -> bool:
    """Return False if the sandbox was discarded meanwhile."""
    update = Update(
        sandbox.key, set=fields, append={"told": [tell]} if tell else {}, when=Equals("id", sandbox.id)
    )
    try:
        await services.backend.table.write(update)
    except ConditionFailed:
        return False
    return True


async def discard(services: Services, sandbox: Sandbox) -> None:
    if sandbox.handle:
        await services.backend.sandboxes.stop(sandbox.handle)
    with suppress(ConditionFailed):
        await services.backend.table.write(Delete(sandbox.key, when=Equals("id", sandbox.id)))
        if sandbox.handle:
            # One that was forgotten has ended by itself.
            latest = sandbox.needed_until + services.config.sandbox.idle_seconds + GRACE_SECONDS
            await charge_sandbox(services, sandbox.root, min(time.time(), latest) - sandbox.created)


async def look_again(services: Services, sandbox: Sandbox, seconds: float, after: str = "") -> None:
    """Set the idle alarm. Its id follows from the one before, so a repeated step sets no second alarm."""
    alarm = Alarm(derived_id(IDLE_ALARM, sandbox.id, after), time.time() + seconds, IDLE_ALARM, sandbox.id)
    await services.alarms.set(sandbox.root, alarm)


async def _claim(services: Services, root: str) -> Sandbox | None:
    now = int(time.time())
    sandbox = Sandbox(
        root, secrets.token_hex(16), secrets.token_hex(32), now, now + START_SECONDS + GRACE_SECONDS
    )
    row = stamp(agent_of(root)) | msgspec.to_builtins(sandbox)
    del row["sk"]
    try:
        await services.backend.table.write(Put(sandbox.key, row, when=Missing()))
    except ConditionFailed:
        return await find(services, root)
    return sandbox


async def _bring_up(services: Services, sandbox: Sandbox) -> Sandbox | None:
    """Whoever needs the sandbox takes these steps. Each is safe to repeat, so nobody waits for a leader."""
    launcher = services.backend.sandboxes
    if not sandbox.handle:
        idle = services.config.sandbox.idle_seconds
        handle = await launcher.start(
            Launch(
                sandbox.id,
                sandbox.root,
                sandbox.secret,
                idle + GRACE_SECONDS,
                await shapes.wanted(services, sandbox.root),
            )
        )
        await look_again(services, sandbox, idle)
        if not await amend(services, sandbox, handle=handle):
            await launcher.stop(handle)
            return None
        sandbox = replace(sandbox, handle=handle)
    status = await launcher.status(sandbox.handle)
    if status.phase == "gone":
        raise CannotStart(f"It stopped: {status.reason}")
    obstacle = "it is still starting"
    if status.phase == "running":
        sandbox = replace(sandbox, address=status.address)
        try:
            await ask(services, sandbox, "ping")
        except Unreachable as error:
            obstacle = f"its runner cannot be reached ({error})"
        else:
            return sandbox if await amend(services, sandbox, address=status.address) else None
    if time.time() > sandbox.created + START_SECONDS:
        raise CannotStart(f"After {START_SECONDS} s, {obstacle}.")
    return None
