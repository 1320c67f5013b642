"""Jobs and runs as data, for the API, `--json` and exports."""

from msgspec.structs import asdict

from hydrant.client.schedules import Schedule, ScheduleRun
from hydrant.features.schedules.store import Job, Run


def job_view(job: Job) -> Schedule:
    plan = asdict(job.plan)
    timing, is_active = plan.pop("timing"), job.state == "active"
    return Schedule(
        id=job.id,
        session=job.session,
        by=job.author.sender,
        state=job.state,
        why=job.why,
        when=timing.words,
        timezone=timing.zone,
        hours=timing.hours,
        due=job.due if is_active else None,
        due_local=timing.shown(job.due) if is_active else None,
        declared=bool(job.declared),
        **plan,
    )


def run_view(run: Run) -> ScheduleRun:
    return ScheduleRun(run.due, run.started, run.state, run.missed, run.by_hand, run.reason, run.spent)
