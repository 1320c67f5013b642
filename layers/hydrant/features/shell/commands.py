"""The `shell` tool."""

from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta

from hydrant.agent.context import Call, Services, Wait
from hydrant.agent.tools import Effect, Intent
from hydrant.config.references import granted
from hydrant.domain.errors import ConfigError, ToolError
from hydrant.domain.secrets import check_variable
from hydrant.domain.sessions import agent_of
from hydrant.sandbox import running

MAX_COMMAND_BYTES = 100_000  # Linux allows one argument 128 KiB
MAX_SECRETS = 20


async def shell(
    call: Call,
    command: str,
    timeout: Annotated[int, Meta(gt=0)] | None = None,
    secrets: Annotated[list[str], Meta(max_length=MAX_SECRETS)] | None = None,
) -> str | Wait:
    """Run a bash command in your Linux sandbox and return its output. Each call starts a new shell in
    /workspace, with no input. timeout is in seconds. secrets names variables (see list_secrets) to set for
    this command alone; it then needs approval and gets an empty HOME.
    """
    limit = call.services.config.sandbox.command_seconds
    if timeout and timeout > limit:
        raise ToolError(f"timeout can be at most {limit} (sandbox.command_seconds). Nothing was run.")
    if "\0" in command or len(command.encode()) > MAX_COMMAND_BYTES:
        raise ToolError(
            f"A command can hold no NUL and at most {MAX_COMMAND_BYTES:,} bytes. Nothing was run."
        )
    try:
        env = await _values(call, secrets or ())  # each time, since the first request may never have arrived
    except (ToolError, ConfigError):
        if not call.state:
            raise
        await running.cancel(call)
        raise ToolError("A secret of this command was removed while it ran, so it was ended.") from None
    seconds = timeout or limit
    finished = await running.run(call, running.Job(command, seconds, env))
    if isinstance(finished, Wait):
        return finished
    output = finished.output
    if finished.ending == "exited":
        return f"{output.rstrip()}\n[exit code {finished.code}]" if finished.code else output
    why = "cancelled" if finished.ending == "cancelled" else f"killed at its time limit of {seconds} s"
    raise ToolError(f"{output.rstrip()}\n[{why}]")


def assess(command: str, timeout: int | None, secrets: Sequence[str] | None) -> Intent:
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
