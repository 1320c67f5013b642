"""How jobs and runs read in a chat, to the model and in a terminal."""

from collections.abc import Sequence

from hydrant.domain.jobs import Action
from hydrant.domain.text import counted
from hydrant.domain.timing import Timing
from hydrant.features.schedules.store import Job, Run

MOST_COUNTED = 1000
UNATTENDED = (
    "Warning: `hydrant serve` is not running, so a job fires only while `hydrant chat` is open on its "
    "session, or late."
)
_LATE_SECONDS = 120
_EXCERPT = 80
_MOST_LISTED = 100
_WITHHELD = "(written after reading outside content; /schedule shows it)"


def confirmed(job: Job) -> str:
    plan, timing = job.plan, job.plan.timing
    what = "The reminder" if plan.text else "The job"
    if job.state != "active":
        return f"{what} {job.id} is {job.state}."
    lines = [f"{what} is set for {timing.shown(job.due)} ({timing.zone})."]
    if timing.repeats and (then := timing.next_after(job.due)):
        lines.append(f"It repeats, next at {timing.shown(then)}.")
    if plan.allow:
        lines.append(f"Its runs may use {', '.join(plan.allow)}.")
    return " ".join([*lines, f"Its id is {job.id}."])


def edited(old: Job, new: Job) -> str:
    dropped = ", ".join(scope for scope in old.plan.allow if scope not in new.plan.allow)
    return confirmed(new) + (f" It no longer holds {dropped}: an edit keeps no grant." if dropped else "")


def controlled(job: Job, action: Action) -> str:
    return f"The job {job.id} is about to run." if action == "run" else confirmed(job)


def listing(
    jobs: Sequence[Job], *, chats: bool = False, wary: bool = False, most: int | None = _MOST_LISTED
) -> str:
    """`wary` leaves out what outside content may have shaped."""
    lines = [
        f"{job.id}{f' in {job.session}' if chats else ''}: {_standing(job)}\n  {_deed(job, wary, _EXCERPT)}"
        for job in jobs[:most]
    ]
    more = [f"And {len(jobs) - len(lines):,} later ones."] if len(jobs) > len(lines) else []
    return "\n".join(lines + more) or "There are no jobs."


def details(job: Job, runs: Sequence[Run], *, wary: bool = False) -> str:
    plan = job.plan
    hidden = wary and job.author.untrusted
    facts = {
        "Check": "" if hidden else plan.check,
        "Inputs": "" if hidden else ", ".join(f"{name}={value}" for name, value in plan.inputs.items()),
        "Grants": ", ".join(plan.allow),
        "Model": plan.model,
        "Budget": plan.budget,
        "By": "hydrant.yaml" if job.declared else job.author.sender,
    }
    lines = [f"{job.id}: {_standing(job)}", _deed(job, wary, None)]
    lines += [f"{name}: {value}" for name, value in facts.items() if value]
    lines.append("Runs, the newest first:" if runs else "It has not run yet.")
    for run in runs:
        notes = [run.state, "by hand" * run.by_hand, _late(plan.timing, run, "started"), run.spent]
        told = ", ".join(filter(None, notes)) + (f": {run.reason}" if run.reason and not wary else "")
        lines.append(f"  {plan.timing.shown(run.due)} {told}")
    return "\n".join(lines)


def reminder(timing: Timing, text: str, run: Run) -> str:
    late = _late(timing, run, "due")
    return f"Reminder{f' ({late})' if late else ''}: {text}"


def lateness(job: Job, run: Run) -> str:
    """A job that may have nothing to say does not speak up for this. Its runs show it."""
    late = "" if job.plan.silent or job.plan.check else _late(job.plan.timing, run, "due")
    return late and f"The job {job.id} runs now ({late})."


def not_run(job: Job, run: Run) -> str | None:
    due = job.plan.timing.shown(run.due)
    if run.state == "missed":
        earlier = f" {_missed(run).capitalize()} too." if run.missed else ""
        return f"The job {job.id} missed its run of {due}.{earlier} To run it now: /schedule run {job.id}"
    if run.state == "revoked":
        return f"The job {job.id} did not run, and has stopped: {run.reason}"
    if run.tells:
        return f"The job {job.id} is still at its last run, so it skips {due} and any other time until then."
    if run.state == "failed":
        return f"The job {job.id} failed: {run.reason}"
    return None


def paused(job: Job) -> str:
    return f"The job {job.id} is paused. {job.why} To go on: /schedule resume {job.id}"


def _standing(job: Job) -> str:
    timing = job.plan.timing
    rule = " ".join(filter(None, (timing.words if timing.repeats else "once", timing.hours)))
    state = f"next {timing.shown(job.due)}" if job.state == "active" else job.state
    why = f". {job.why}" if job.state == "paused" and job.why else ""
    return f"{rule} ({timing.zone}), {'running, ' * bool(job.running)}{state}{why}"


def _deed(job: Job, wary: bool, room: int | None) -> str:
    plan = job.plan
    kind = "Reminder" if plan.text else "Task" if plan.prompt else "Pipeline"
    text = _WITHHELD if wary and job.author.untrusted else plan.text or plan.prompt or plan.pipeline
    if room and len(text := " ".join(text.split())) > room:
        text = f"{text[:room]}…"
    return f"{kind}: {text}"


def _late(timing: Timing, run: Run, which: str) -> str:
    moment = timing.shown(run.due if which == "due" else run.started)
    is_late = run.started - run.due >= _LATE_SECONDS and run.state != "missed"
    return "; ".join(filter(None, (f"late, {which} {moment}" * is_late, _missed(run))))


def _missed(run: Run) -> str:
    least = "at least " * (run.missed >= MOST_COUNTED)
    return f"{least}{counted(run.missed, 'earlier time')} missed" if run.missed else ""
