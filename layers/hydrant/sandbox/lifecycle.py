"""One sandbox per root session: its row in the table, and how it starts, is reached and ends."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated, Any, Literal, TypeVar, overload

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from hydrant.agent.budgets import charge_sandbox, exhausted
from hydrant.agent.context import Call, Services, Wait
from hydrant.agent.spending import MICROS
from hydrant.domain.errors import ToolError
from hydrant.domain.inbox import Alarm
from hydrant.domain.records import Record, encode, stamp
from hydrant.domain.sessions import agent_of, derived_id, root_of
from hydrant.ports.mounts import Bind
from hydrant.ports.sandboxes import BARE, BASE, FULL, CannotStart, Launch, NotYet, Shape, Unreachable
from hydrant.ports.table import AllOf, ConditionFailed, Delete, Equals, Key, Update, Value
from hydrant.sandbox import admission, shapes

IDLE_ALARM = "sandbox_idle"
PARTITION = "sandboxes"
START_SECONDS = 300
# Covers the longest pause between two polls, and the return of a dead worker's ring.
GRACE_SECONDS = 180
_SILENT_SECONDS = 60
STARTING = Wait("the sandbox to start", START_SECONDS + GRACE_SECONDS, poll=True)
_HELD_UP = Wait("a sandbox", 3600, poll=True)
_CHARGE_SECONDS = 300
# A sandbox between two steps of a turn should not pass for idle. A local one is back in a moment.
_SPARE_SECONDS = {True: 30, False: 2}
_SLOW_START = "Starting the sandbox. That takes about a minute."
_QUEUED = "All sandboxes are busy, so this waits its turn."
_IN_USE = "The sandbox must restart with other settings. I am waiting for its running commands to end."

T = TypeVar("T")
Tell = Callable[[str], Awaitable[None]]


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
    form: str = ""  # a digest of its settings
    mounted: str = ""  # and one of its mounts
    image: str = ""
    weight: int = 0  # its share of the cap
    hourly: int = 0  # its price, in micros
    paid: int = 0  # the seconds that were charged so far
    stocked: str = ""  # the version of the workspace that its folder has caught up with

    @property
    def key(self) -> Key:
        return Key(PARTITION, self.root)


class Answer(Record, frozen=True):
    """All that is taken from a runner."""

    state: Literal["ready", "retired", "running", "exited", "timed_out", "cancelled", "failed"]
    code: Annotated[int, Meta(ge=0, le=255)] = 0
    output: Annotated[str, Meta(max_length=25_000)] = ""
    idle: Annotated[float, Meta(ge=0)] = 0
    data: bytes = b""  # a piece of a long answer


async def find(services: Services, root: str, only: str = "") -> Sandbox | None:
    """With `only`, a sandbox that has replaced the one with that id does not count."""
    row = await services.backend.table.get(Key(PARTITION, root))
    return msgspec.convert(row, Sandbox) if row and only in ("", row["id"]) else None


async def for_call(
    call: Call, *, full: bool = False, binds: tuple[Bind, ...] | None = None
) -> Sandbox | Wait:
    """As `obtain`, and the chat hears why it takes a while."""
    try:
        return await _obtain(call.services, root_of(call.session), full, binds, call.tell) or STARTING
    except NotYet as reason:
        await call.tell(str(reason))
        return _HELD_UP


async def obtain(
    services: Services, root: str, *, full: bool = False, binds: tuple[Bind, ...] | None = None
) -> Sandbox | None:
    """The root session's sandbox, or None until it is up. It may have died since it last answered.

    Without `binds`, any mounts will do.
    """
    try:
        return await _obtain(services, root, full, binds, lambda _: asyncio.sleep(0))
    except NotYet:
        return None


async def move_to_full(services: Services, root: str) -> bool:
    """Have the next job start the full image. False if that would change nothing."""
    sandbox = await find(services, root)
    if not sandbox or sandbox.image not in (BARE, BASE):
        return False
    with suppress(NotYet, CannotStart):  # the next job says so
        if (await services.backend.sandboxes.prepare(Shape(image=FULL))).image != FULL:
            return False
    await shapes.move_to_full(services, root)
    return await amend(services, sandbox, form="outgrown")


@overload
async def ask(  # type: ignore[overload-overlap]
    services: Services, sandbox: Sandbox, op: str, *, into: type[T], **arguments: object
) -> T: ...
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


async def amend(services: Services, sandbox: Sandbox, **fields: Value) -> bool:
    """Return False if the sandbox was discarded meanwhile."""
    update = Update(sandbox.key, set=fields, when=Equals("id", sandbox.id))
    try:
        await services.backend.table.write(update)
    except ConditionFailed:
        return False
    return True


async def discard(services: Services, sandbox: Sandbox) -> None:
    if sandbox.handle:
        await services.backend.sandboxes.stop(sandbox.handle)
        if sandbox.hourly and (latest := await find(services, sandbox.root, sandbox.id)):
            await charge(services, latest)
    with suppress(ConditionFailed):
        await services.backend.table.write(Delete(sandbox.key, when=Equals("id", sandbox.id)))


async def charge(services: Services, sandbox: Sandbox) -> None:
    """Count the time that has passed since it was last counted."""
    ended = deadline(services, sandbox) + GRACE_SECONDS  # one that was forgotten has ended by itself
    lived = int(min(time.time(), ended)) - sandbox.created
    if sandbox.hourly and lived > sandbox.paid:
        uncounted = AllOf((Equals("id", sandbox.id), Equals("paid", sandbox.paid)))
        with suppress(ConditionFailed):
            await services.backend.table.write(Update(sandbox.key, set={"paid": lived}, when=uncounted))
            await charge_sandbox(services, sandbox.root, lived - sandbox.paid, sandbox.hourly)


def idle_limit(services: Services, root: str) -> int:
    return services.config.sandbox_of(agent_of(root)).idle_seconds


def deadline(services: Services, sandbox: Sandbox) -> int:
    """After this it is stopped, since a runner that was tampered with may claim to be busy for ever."""
    return sandbox.needed_until + idle_limit(services, sandbox.root)


async def retire(services: Services, sandbox: Sandbox, after: float) -> float | None:
    """Stop it if it is dead, or has been idle for that long. Otherwise say how long it has been idle."""
    if time.time() <= (deadline(services, sandbox) if sandbox.address else sandbox.needed_until):
        if not sandbox.address:
            return 0
        try:
            answer = await ask(services, sandbox, "retire", idle=after)
        except Unreachable:
            return None if await give_up_on(services, sandbox) else 0
        if answer.state != "retired":
            return answer.idle
        from hydrant.sandbox.workspace import flush  # which builds on this module

        if not await flush(services, sandbox):
            return after
    await discard(services, sandbox)
    return None


async def look_again(services: Services, sandbox: Sandbox, seconds: float, after: str = "") -> None:
    """Set the idle alarm. Its id follows from the one before, so a repeated step sets no second alarm."""
    due = time.time() + (min(seconds, _CHARGE_SECONDS) if sandbox.hourly else seconds)
    alarm = Alarm(derived_id(IDLE_ALARM, sandbox.id, after), due, IDLE_ALARM, sandbox.id)
    await services.alarms.set(sandbox.root, alarm)


async def _obtain(
    services: Services, root: str, full: bool, binds: tuple[Bind, ...] | None, tell: Tell
) -> Sandbox | None:
    sandbox, shape = await asyncio.gather(find(services, root), shapes.wanted(services, root))
    shape = shape._replace(mounts=binds or ())
    form = derived_id(repr((shape._replace(mounts=()), services.backend.sandboxes.isolated)))
    mounted = derived_id(repr(shape.mounts))

    def suits(found: Sandbox) -> bool:
        small = full and found.image in (BARE, BASE)
        return found.form == form and not small and (binds is None or found.mounted == mounted)

    try:
        if sandbox and not sandbox.address and time.time() > sandbox.needed_until:
            await discard(services, sandbox)  # left half started by a call that nobody waits for any more
            sandbox = None
        if not (sandbox and suits(sandbox)):
            image = await _image(services, root, shape, full, tell)
            if sandbox and not await _make_way(services, sandbox):
                return None
            sandbox = await _claim(services, root, shape._replace(image=image), form, mounted)
            if not (sandbox and suits(sandbox)):
                return None
        if sandbox.address:
            return sandbox
        if not sandbox.handle:
            if mounted != sandbox.mounted:  # only a caller that knows its mounts can start it
                return None
            sandbox = await _start(services, sandbox, shape._replace(image=sandbox.image))
        if sandbox and services.backend.sandboxes.remote:
            await tell(_SLOW_START)
        return await _bring_up(services, sandbox) if sandbox else None
    except CannotStart as error:
        if sandbox and (failed := await find(services, root, sandbox.id)) and not failed.address:
            await discard(services, failed)
        raise ToolError(f"The sandbox could not start, so nothing was run. {error}") from None


async def _image(services: Services, root: str, shape: Shape, full: bool, tell: Tell) -> str:
    if shape.image == BASE and (full or await shapes.moved_to_full(services, root)):
        shape = shape._replace(image=FULL)
    offer = await services.backend.sandboxes.prepare(shape)
    if full and offer.image in (BARE, BASE):
        raise CannotStart(offer.caveat)
    if full:
        await shapes.move_to_full(services, root)
    if offer.caveat:
        await tell(offer.caveat)
    return offer.image


async def _make_way(services: Services, sandbox: Sandbox) -> bool:
    """End a sandbox that no longer suits, but never under a command. False while it is still starting."""
    if not sandbox.handle:
        await discard(services, sandbox)
    elif not (up := sandbox if sandbox.address else await _bring_up(services, sandbox)):
        return False
    elif await retire(services, up, 0) is not None:
        raise NotYet(_IN_USE)
    return True


async def _claim(services: Services, root: str, shape: Shape, form: str, mounted: str) -> Sandbox | None:
    hourly = round(services.backend.sandboxes.price(shape) * MICROS)
    if hourly and (spent := await exhausted(services)):
        raise CannotStart(spent)
    now, weight = int(time.time()), admission.weight(services, shape)
    new = Sandbox(root, secrets.token_hex(16), secrets.token_hex(32), now, now + int(STARTING.timeout))
    new = replace(new, form=form, mounted=mounted, image=shape.image, weight=weight, hourly=hourly)
    row = stamp(agent_of(root)) | msgspec.to_builtins(new) | {"paid": 0}
    del row["sk"]
    while not await admission.admit(services, new.key, row):
        await admission.queue_up(services, root, weight)
        if not await _free_one(services):
            raise NotYet(_QUEUED)
    return await find(services, root)


async def _free_one(services: Services) -> bool:
    """Stop the dead, or else the one that has been idle longest."""
    present = msgspec.convert(await services.backend.table.query(PARTITION), list[Sandbox])
    idle = await asyncio.gather(*(retire(services, one, idle_limit(services, one.root)) for one in present))
    if None in idle:
        return True
    spare = _SPARE_SECONDS[services.backend.sandboxes.remote]
    for seconds, sandbox in sorted(zip(idle, present, strict=True), key=lambda pair: -(pair[0] or 0)):
        if (seconds or 0) >= spare and await retire(services, sandbox, spare) is None:
            return True
    return False


async def _start(services: Services, sandbox: Sandbox, shape: Shape) -> Sandbox | None:
    """Whoever needs the sandbox takes these steps. Each is safe to repeat, so nobody waits for a leader."""
    launcher, idle = services.backend.sandboxes, idle_limit(services, sandbox.root)
    try:
        handle = await launcher.start(
            Launch(sandbox.id, sandbox.root, sandbox.secret, idle + GRACE_SECONDS, shape)
        )
    except NotYet:  # the account's quota is smaller than the cap, or something else uses it too
        await admission.queue_up(services, sandbox.root, sandbox.weight)
        await discard(services, sandbox)
        await _free_one(services)
        raise
    await asyncio.gather(look_again(services, sandbox, idle), admission.leave(services, sandbox.root))
    if await amend(services, sandbox, handle=handle):
        return replace(sandbox, handle=handle)
    await launcher.stop(handle)
    return None


async def _bring_up(services: Services, sandbox: Sandbox) -> Sandbox | None:
    status = await services.backend.sandboxes.status(sandbox.handle)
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
