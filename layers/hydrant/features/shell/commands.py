"""The `shell` tool."""

from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta

from hydrant.agent.context import Call, Output, Services, Wait
from hydrant.agent.tools import Effect, Intent
from hydrant.config.references import granted
from hydrant.domain.errors import ConfigError, ToolError
from hydrant.domain.secrets import check_variable
from hydrant.domain.sessions import agent_of
from hydrant.features.shell import jobs
from hydrant.features.shell.watching import ending_of
from hydrant.sandbox import programs, running

MAX_SECRETS = 20


async def shell(
    call: Call,
    command: str,
    timeout: Annotated[int, Meta(gt=0)] | None = None,
    secrets: Annotated[list[str], Meta(max_length=MAX_SECRETS)] | None = None,
    background: bool = False,
) -> str | Output | Wait:
    """Run a bash command in your Linux sandbox and return its output. Each call starts a new shell in
    /workspace, with no input. timeout is in seconds. background returns at once and wakes you at its end.
    secrets names variables (see list_secrets) to set for this command alone; it then needs approval and gets
    an empty HOME.
    """
    seconds = jobs.seconds_for(timeout) if background else running.seconds_for(call, timeout)
    try:
        env = await _values(call, secrets or ())  # each time, since the first request may never have arrived
    except (ToolError, ConfigError):
        if not call.state:
            raise
        await running.cancel(call)
        raise ToolError("A secret of this command was removed while it ran, so it was ended.") from None
    job = running.Job(command, seconds, env, full=programs.needs_full(command))
    if background:
        return await jobs.start(call, job)
    finished = await running.run(call, job)
    if isinstance(finished, Wait):
        return finished
    output = finished.output + await programs.advice(call, finished.output)
    if finished.ending == "exited" and not finished.code:
        return output
    text = f"{output.rstrip()}\n[{ending_of(finished, seconds)}]"
    if finished.ending == "exited":
        return Output(text, failed=True)
    raise ToolError(text)


def assess(
    command: str, timeout: int | None, secrets: Sequence[str] | None, background: bool = False
) -> Intent:
    if not secrets:
        return Intent(Effect.WORKSPACE, command=command)
    for name in secrets:
        check_variable(name)
    # No scope for the tool itself: a grant for one secret must not open the others.
    scopes = tuple(f"secret:{name}" for name in sorted(set(secrets)))
    return Intent(Effect.OUTSIDE, scopes, owners_only=True, command=command)


async def check(services: Services, agent: str, arguments: dict[str, Any]) -> None:
    await _references(services, agent, arguments["secrets"] or ())


async def _references(services: Services, agent: str, names: Sequence[str]) -> dict[str, str]:
    """Raises `ToolError` unless all are granted to the agent."""
    known = granted(services.config, agent, await services.backend.secrets.names()) if names else {}
    if unknown := [name for name in names if name not in known]:
        raise ToolError(
            f"Not granted to you: {', '.join(unknown)}. Granted: {', '.join(known) or 'none'}. "
            "An owner can send `/secret set NAME VALUE`."
        )
    return {name: known[name] for name in names}


async def _values(call: Call, names: Sequence[str]) -> dict[str, str]:
    wanted = await _references(call.services, agent_of(call.session), names)
    return {name: await call.services.references.resolve(each) for name, each in wanted.items()}
