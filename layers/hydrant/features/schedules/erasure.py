"""Exports and erases jobs, with their runs."""

import time
from collections.abc import AsyncIterator, Mapping

import msgspec

from hydrant.agent.context import Services
from hydrant.agent.registry import Turns
from hydrant.domain.inbox import Alarm
from hydrant.domain.sessions import DEFAULT_AGENT, chat_session, derived_id
from hydrant.features.schedules import arming
from hydrant.features.schedules.store import Job, Store
from hydrant.features.schedules.views import job_view, run_view
from hydrant.sandbox import checks

_RENEWAL_SECONDS = 60


async def export(services: Services, session: str) -> AsyncIterator[Mapping[str, object]]:
    store = Store(services.backend.table)
    for job in await store.of_chat(session):
        runs = [run_view(run) for run in await store.runs(job)]
        yield msgspec.to_builtins(job_view(job)) | {"runs": msgspec.to_builtins(runs)}


async def forget_session(services: Services, session: str) -> None:
    """A declared job holds only the configuration's words, and if it went it would come back unpaused."""
    store = Store(services.backend.table)
    for job in await store.of_chat(session):
        await (_start_afresh(services, job) if job.declared else _remove(services, job))


async def forget_turns(services: Services, session: str, turns: Turns) -> None:
    for job in await Store(services.backend.table).of_chat(session):
        is_theirs = job.author.origin in turns.ids or job.author.origin in turns.calls
        if is_theirs and not job.declared and not (turns.expired and job.is_live):
            await _remove(services, job)


async def forget_person(services: Services, people: frozenset[str]) -> None:
    """For the jobs that have no turn: it has expired, or they came through the API or the command line."""
    store = Store(services.backend.table)
    async for job in store.under():
        if people & {job.author.person, job.author.sender}:
            # This may run where there are no timers. Its alarm holds no content, and will find nothing.
            await checks.forget(services.backend.table, job.session, job.source)
            await store.remove(job)


async def forget_agent(services: Services, agent: str) -> None:
    async for job in Store(services.backend.table).under(f"{agent}:"):
        await _remove(services, job)


async def _start_afresh(services: Services, job: Job) -> None:
    await Store(services.backend.table).remove_runs(job)
    # The chat's alarms are about to be erased too, so another session gives the job a new one afterwards.
    upkeep, at = chat_session(DEFAULT_AGENT, "upkeep", "schedules"), time.time() + _RENEWAL_SECONDS
    name = derived_id(job.session, job.id, str(at))
    await services.alarms.set(upkeep, Alarm(name, at, arming.RENEW, f"{job.id} {job.session}"))


async def _remove(services: Services, job: Job) -> None:
    await arming.disarm(services.alarms, job)
    await checks.forget(services.backend.table, job.session, job.source)
    await Store(services.backend.table).remove(job)
