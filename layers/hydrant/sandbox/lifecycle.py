"""One sandbox per root session: its row in the table, and how it is reached, paid for and discarded."""

import time
from contextlib import suppress
from typing import Annotated, Any, Literal, TypeVar, overload

import msgspec
from msgspec import Meta

from hydrant.agent.budgets import charge_sandbox
from hydrant.agent.context import Services
from hydrant.domain.records import Record, encode
from hydrant.domain.sessions import agent_of
from hydrant.ports.sandboxes import Unreachable
from hydrant.ports.table import AllOf, Below, Condition, ConditionFailed, Delete, Equals, Key, Update, Value

PARTITION = "sandboxes"
# Covers the longest pause between two polls, and the return of a dead worker's ring.
GRACE_SECONDS = 180
_SILENT_SECONDS = 60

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
    form: str = ""  # a digest of its settings
    mounted: str = ""  # and one of its mounts
    image: str = ""
    weight: int = 0  # its share of the cap
    hourly: int = 0  # its price, in micros
    paid: int = 0  # the seconds that were charged so far
    stocked: str = ""  # the version of the workspace that its folder has caught up with
    leaving: int = 0  # when its last save began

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


async def every(services: Services) -> list[Sandbox]:
    return msgspec.convert(await services.backend.table.query(PARTITION), list[Sandbox])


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


async def amend(services: Services, sandbox: Sandbox, *when: Condition, **fields: Value) -> bool:
    """Return False if the sandbox was discarded meanwhile, or a condition fails."""
    update = Update(sandbox.key, set=fields, when=AllOf((Equals("id", sandbox.id), *when)))
    try:
        await services.backend.table.write(update)
    except ConditionFailed:
        return False
    return True


async def reserve(services: Services, sandbox: Sandbox, seconds: int) -> None:
    """Keep it for a job of that length. Another job may have reserved more since the row was read."""
    if (needed := int(time.time()) + seconds + GRACE_SECONDS) > sandbox.needed_until:
        until = needed + GRACE_SECONDS  # further than is needed, which spares the next calls this write
        await amend(services, sandbox, Below("needed_until", until), needed_until=until, leaving=0)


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
