"""Makes the stored jobs agree with those that hydrant.yaml declares. The others are left alone."""

import time

from msgspec.structs import replace

from hydrant.agent.context import AlarmClock, Services
from hydrant.config.schedules import DeclaredJob
from hydrant.config.schema import Config
from hydrant.domain.inbox import Rights
from hydrant.domain.records import encode
from hydrant.domain.sessions import agent_of, derived_id
from hydrant.domain.time_words import Past
from hydrant.features.schedules import arming
from hydrant.features.schedules.book import planned
from hydrant.features.schedules.store import Author, Job, Store
from hydrant.ports.table import Table
from hydrant.sandbox import checks
from hydrant.sessions import places
from hydrant.sessions.errands import CONFIGURATION


async def sweep(services: Services) -> None:
    await reconcile(services.config, services.backend.table, services.alarms)


async def reconcile(config: Config, table: Table, clock: AlarmClock) -> list[str]:
    """Return what was changed. A job whose entry is the same keeps its next run, and stays paused."""
    store, report = Store(table), []
    stored = {(agent_of(job.session), job.id): job for job in await store.declared()}
    for name, entry in config.declared_jobs.items():
        old = stored.pop((entry.agent, name), None)
        place = places.find(config, entry.agent, entry.to)
        digest = derived_id(encode([entry, entry.timezone or config.timezone, place]).decode())
        if old and old.declared == digest:
            await arming.arm(clock, old)
            continue
        job = _job(config, name, entry, digest)
        if old:
            await arming.disarm(clock, old)
        if job and old and old.session == job.session:
            job = await _replace(store, job)
        else:
            if old:
                await _remove(table, old)
            if job and not await store.add(job):
                report.append(f"The job {name} was not scheduled, as one made in a chat has that id")
                continue
        if job:
            await arming.arm(clock, job)
            report.append(f"Scheduled {name}, next at {job.plan.timing.shown(job.due)}")
        else:
            report.append(f"The job {name} was not scheduled, as its time has passed")
    for old in stored.values():
        await arming.disarm(clock, old)
        await _remove(table, old)
        report.append(f"Removed the job {old.id}")
    return report


def _job(config: Config, name: str, entry: DeclaredJob, digest: str) -> Job | None:
    try:
        plan = planned(config, entry.order, None)
    except Past:
        return None
    place = places.find(config, entry.agent, entry.to)
    # An inbox remembers an alarm's id, so a job that is declared again needs new ones.
    author = Author(derived_id(digest, str(time.time())), CONFIGURATION, Rights("owner"))
    return arming.aimed(Job(name, *place, place.is_shared, author, plan, declared=digest), time.time())


async def _remove(table: Table, job: Job) -> None:
    await checks.forget(table, job.session, job.source)
    await Store(table).remove(job)


async def _replace(store: Store, new: Job) -> Job | None:
    """Its past runs stay, and one that is under way still holds up the next."""
    return await store.change(
        new.session,
        new.id,
        lambda old: (replace(new, running=old.running, running_until=old.running_until), None),
    )
