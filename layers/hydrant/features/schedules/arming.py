"""The alarms of a job. They name it and hold nothing of its content."""

import time

import msgspec
from msgspec.structs import replace

from hydrant.agent.context import AlarmClock, Sender
from hydrant.domain.inbox import Alarm
from hydrant.domain.records import Record, encode
from hydrant.features.schedules.store import Job

DUE, ARM, LOOK, SENT, ENDED = (f"schedule.{step}" for step in ("due", "arm", "look", "sent", "ended"))
RENEW = "schedule.renew"


class Mark(Record, frozen=True):
    job: str
    due: float = 0
    by_hand: bool = False
    looks: int = 0


def mark_of(alarm: Alarm) -> Mark:
    return msgspec.json.decode(alarm.data, type=Mark)


def alarm_for(job: Job, purpose: object, at: float, handler: str, mark: Mark) -> Alarm:
    # A reminder's text joins the conversation.
    untrusted = job.author.untrusted and bool(job.plan.text)
    return Alarm(job.alarm_id(purpose), at, handler, encode(mark).decode(), job.to, untrusted, then=SENT)


def aimed(job: Job, after: float) -> Job:
    """Active and due at its first instant after that one, or else done. Its older alarms no longer count."""
    if (due := job.plan.timing.next_after(after)) is None:
        return replace(job, state="done", due=0, armed=job.armed + 1, ended_at=time.time())
    return replace(job, state="active", why="", due=due, armed=job.armed + 1, ended_at=0)


def halted(job: Job, why: str = "") -> Job:
    return replace(job, state="paused", why=why, armed=job.armed + 1) if job.state == "active" else job


async def arm(clock: AlarmClock, job: Job) -> None:
    if job.state == "active":
        await clock.set(job.session, alarm_for(job, job.armed, job.due, DUE, Mark(job.id, job.due)))


async def disarm(clock: AlarmClock, job: Job) -> None:
    await clock.cancel(job.session, job.alarm_id(job.armed))


class Relay:
    """The clock of the API and the command line, which on AWS reach no timer: a worker arms for them."""

    def __init__(self, inbox: Sender) -> None:
        self._inbox = inbox

    async def set(self, session: str, alarm: Alarm) -> None:
        await self._inbox.send(session, Alarm(f"{alarm.id}.arm", 0, ARM, alarm.data, alarm.reply_to))

    async def cancel(self, session: str, alarm_id: str) -> None:
        """It rings, and is found to count no longer."""
