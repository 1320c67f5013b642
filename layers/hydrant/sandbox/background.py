"""The jobs of a root session that no turn waits for. Each has a row, which alarms look after."""

import time
from collections.abc import Container
from contextlib import suppress

import msgspec

from hydrant.agent.context import Call, Services
from hydrant.domain.inbox import Message
from hydrant.domain.records import Record, encode, stamp
from hydrant.domain.sessions import agent_of, derived_id
from hydrant.ports.table import ConditionFailed, Delete, Key, Missing, Present, Put, Update, Value
from hydrant.sandbox import running, unattended

_KEPT_ENDED = 10
_KEPT_SECONDS = 2 * 86_400


class Background(Record, frozen=True):
    id: str = msgspec.field(name="sk")  # that of its call
    session: str
    asked: bytes  # the request, without its content
    call: str  # the key of the model's call. Empty if a person typed the command.
    command: str
    seconds: int
    began: int  # in milliseconds
    state: str = ""  # as `Call.state`
    stopped: int = 0
    ending: str = ""  # set once it was collected
    output: str = ""

    @property
    def name(self) -> str:
        return self.id[:6]

    @property
    def request(self) -> Message:
        return msgspec.json.decode(self.asked, type=Message)

    @property
    def age(self) -> float:
        return time.time() - self.began / 1000

    @property
    def is_running(self) -> bool:
        return not (self.stopped or self.ending)

    @property
    def key(self) -> Key:
        return Key(_partition(self.session), self.id)


def new(session: str, request: Message, call: str, job: running.Job, state: str = "") -> Background:
    sent = (request.sender, request.reply_to, request.rights, request.shared)
    asked = encode(Message(request.id, "", *sent, swayed=request.swayed))
    name = derived_id(session, request.id, call)
    return Background(name, session, asked, call, job.command, job.seconds, int(time.time() * 1000), state)


async def store(services: Services, job: Background) -> None:
    """Storing it again does nothing."""
    row = stamp(agent_of(job.session)) | msgspec.to_builtins(job, builtin_types=[bytes])
    del row["sk"]
    row["expires"] = job.began // 1000 + job.seconds + _KEPT_SECONDS
    with suppress(ConditionFailed):
        await services.backend.table.write(Put(job.key, row, when=Missing()))
    for old in [each for each in await listed(services, job.session) if each.ending][:-_KEPT_ENDED]:
        await remove(services, old)


async def listed(services: Services, session: str) -> list[Background]:
    """The oldest first."""
    rows = await services.backend.table.query(_partition(session))
    return sorted(msgspec.convert(rows, list[Background]), key=lambda job: job.began)


async def find(services: Services, session: str, job_id: str) -> Background | None:
    row = await services.backend.table.get(Key(_partition(session), job_id))
    return msgspec.convert(row, Background) if row else None


async def amend(services: Services, job: Background, **fields: Value) -> None:
    with suppress(ConditionFailed):  # it was erased
        await services.backend.table.write(Update(job.key, set=fields, when=Present()))


async def remove(services: Services, job: Background) -> None:
    await services.backend.table.write(Delete(job.key))


def call_of(services: Services, job: Background) -> Call:
    async def save(state: str) -> None:
        await amend(services, job, state=state)

    return unattended.stand_in(services, job.session, job.request, job.call, job.state, save)


async def stop(services: Services, job: Background) -> None:
    """Its next alarm saves what it changed, and wakes nobody."""
    await amend(services, job, stopped=1)
    await running.cancel(call_of(services, job))


async def stop_all(services: Services, session: str, turns: Container[str] | None = None) -> str:
    """Or those that `turns` began. Return a sentence for the person who asked, or nothing if no job ran."""
    jobs = [job for job in await listed(services, session) if job.is_running]
    jobs = [job for job in jobs if turns is None or job.request.root.turn in turns]
    for job in jobs:
        await stop(services, job)
    if not jobs:
        return ""
    return f"Stopped the background job{'s' * (len(jobs) > 1)} {', '.join(job.name for job in jobs)}."


def _partition(session: str) -> str:
    return f"background#{derived_id(session)}"
