"""Background jobs, as the model and people see them."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace

from hydrant.agent.commands import Invocation
from hydrant.agent.context import Call, Services, Wait
from hydrant.agent.registry import Holding, Turns
from hydrant.domain.errors import HydrantError, ToolError
from hydrant.domain.sessions import depth_of, root_of
from hydrant.domain.text import clip
from hydrant.features.shell import watching
from hydrant.sandbox import background, running
from hydrant.sandbox.background import Background

MAX_JOBS = 5
MAX_SECONDS = 4 * 3600
USUAL_SECONDS = 3600
STARTED = "Started job"
_NONE = "There are no background jobs."


def seconds_for(timeout: int | None) -> int:
    if timeout and timeout > MAX_SECONDS:
        raise ToolError(f"In the background, timeout can be at most {MAX_SECONDS}. Nothing was run.")
    return timeout or USUAL_SECONDS


async def start(call: Call, job: running.Job) -> str | Wait:
    if call.request.own_run:
        raise ToolError("An unattended run has no background jobs. Run it in the foreground.")
    if depth_of(call.session):
        raise ToolError("A sub-agent cannot be woken later, so it has no background jobs. Nothing was run.")
    if not call.state and await is_crowded(call.services, call.session):
        raise ToolError(f"{MAX_JOBS} background jobs run already. Wait, or use kill_job. Nothing was run.")
    states = [call.state]

    async def save(state: str) -> None:
        states.append(state)
        await call.save(state)

    if wait := await running.begin(replace(call, save=save), job):
        return wait
    started = background.new(call.session, call.request, call.key, job, states[-1])
    await watching.watch(call.services, started)
    return (
        f"{STARTED} {started.name}, for at most {job.seconds} s. You get a message when it ends, so do not "
        "wait for it. The tools list_jobs, read_job and kill_job act on it."
    )


async def is_crowded(services: Services, session: str) -> bool:
    return sum(job.is_running for job in await background.listed(services, session)) >= MAX_JOBS


async def list_jobs(call: Call) -> str:
    """List this chat's background shell jobs, running and lately ended."""
    return "\n".join(map(_line, await _of_the_model(call))) or _NONE


async def read_job(call: Call, job: str) -> str:
    """Show what a background shell job has printed so far."""
    found = _named(await _of_the_model(call), job)
    output = found.output if found.ending else await running.so_far(background.call_of(call.services, found))
    if output is None:
        output = "[Its sandbox does not answer.]"
    return f"{_line(found)}\n{output or running.NO_OUTPUT}"


async def kill_job(call: Call, job: str) -> str:
    """Stop a background shell job. No message follows."""
    return await _stop(call.services, _named(await _of_the_model(call), job))


async def command(invocation: Invocation) -> str:
    request, services = invocation.request, invocation.services
    sees_all = request.rights.role == "owner" and not request.shared
    jobs = [job for job in await background.listed(services, invocation.session) if job.call or sees_all]
    match request.text.split():
        case []:
            return "\n".join(map(_line, jobs)) or _NONE
        case ["stop", name]:
            try:
                return await _stop(services, _named(jobs, name))
            except ToolError as error:
                raise HydrantError(str(error)) from None
    raise HydrantError("Send /jobs, or /jobs stop ID.")


async def _stop(services: Services, job: Background) -> str:
    if job.ending:
        return f"Job {job.name} has ended already: {job.ending}."
    await background.stop(services, job)
    return f"Stopped job {job.name}."


async def _of_the_model(call: Call) -> list[Background]:
    """What an owner has run by hand is not for the conversation."""
    return [job for job in await background.listed(call.services, root_of(call.session)) if job.call]


def _named(jobs: Sequence[Background], name: str) -> Background:
    if found := next((job for job in jobs if job.name == name.strip()), None):
        return found
    raise ToolError(f"There is no job {name[:40]!r}. Jobs: {', '.join(job.name for job in jobs) or 'none'}.")


def _line(job: Background) -> str:
    status = job.ending or (watching.CANCELLED if job.stopped else f"started {job.age:.0f} s ago")
    return f"{job.name} ({status}): {clip(' '.join(job.command.split()), 200)}"


async def _export(services: Services, session: str) -> AsyncIterator[Mapping[str, object]]:
    for job in await background.listed(services, session):
        yield {"job": job.name, "command": job.command, "ending": job.ending, "output": job.output}


async def _forget(services: Services, session: str, turns: Turns | None = None) -> None:
    for job in await background.listed(services, session):
        if turns is None or job.request.id in turns.ids:
            if job.is_running:
                await background.stop(services, job)
            await background.remove(services, job)


HOLDING = Holding("background_jobs", "background jobs", _export, forget_session=_forget, forget_turns=_forget)
