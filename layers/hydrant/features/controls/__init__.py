"""The commands that steer a conversation."""

from functools import partial

from msgspec.structs import replace

from hydrant.agent.commands import ChatCommand, Invocation, Response, on_or_off
from hydrant.agent.registry import Registry
from hydrant.domain import events as ev
from hydrant.domain.errors import HydrantError
from hydrant.domain.sessions import agent_of
from hydrant.features.controls import overview
from hydrant.sandbox import background
from hydrant.sessions import errands, keys
from hydrant.sessions.lineup import neighbours


def register(registry: Registry) -> None:
    for command in (
        ChatCommand(
            "help", "[COMMAND]", "List the commands; /help COMMAND explains one", overview.list_commands
        ),
        ChatCommand("status", "", "Show the model, the settings and what is running", overview.status),
        ChatCommand(
            "tools",
            "[list|show|diff|rollback|disable|enable|delete NAME]",
            "List the tools and what each needs",
            partial(tools, registry),
        ),
        ChatCommand("stop", "", "Stop what is running or waiting here", stop),
        ChatCommand("retry", "", "Run your last request again", retry),
        ChatCommand(
            "dryrun",
            "[on|off]",
            "Have your requests show their calls and change nothing",
            dry_run,
            choices=on_or_off,
        ),
    ):
        registry.add_command(command)


async def tools(registry: Registry, invocation: Invocation) -> str | Response:
    self_made, text = registry.subcommands.get("tools"), invocation.request.text.strip()
    own = await self_made(invocation, text) if self_made else ""
    return own if own and text else f"{await overview.tools(registry.tools, invocation)}\n\n{own}".rstrip()


async def stop(invocation: Invocation) -> Response:
    jobs = await background.stop_all(invocation.services, invocation.session)
    runs = await errands.stop_all(invocation.services, invocation.session, invocation.request.id)
    text = f"Stopping. {jobs}".strip() if invocation.state.upcoming or runs else jobs or "Nothing is running."
    return Response(
        f"{text}{await _stop_former(invocation)}",
        (ev.Halted(), *[ev.FormShown()] * bool(invocation.state.form)),
    )


async def _stop_former(invocation: Invocation) -> str:
    """Those who ask for quiet in a chat mean every agent that has worked there."""
    services, request, names = invocation.services, invocation.request, []
    table = services.backend.table
    for session in await neighbours(table, services.config, invocation.session) if request.reply_to else ():
        if await table.get(keys.head(session)):
            await services.inbox.send(session, replace(request, reply_to=None))
            names.append(agent_of(session))
    return f" Any work of {' and '.join(names)} in this chat is stopped too." if names else ""


async def retry(invocation: Invocation) -> Response:
    state, request = invocation.state, invocation.request
    invocation.require_idle()
    last = state.turns[-1] if state.turns else None
    if not last or last.received < state.reset_at or last.request.person != request.person:
        raise HydrantError("The last request here is not yours, or there is none.")
    # It takes the command's id, so that whoever waits for the command gets the new answer.
    again = replace(
        last.request,
        id=request.id,
        text="\n\n".join(message.text for message in last.messages),
        quoted="\n\n".join(message.quoted for message in last.messages if message.quoted),
        attachments=tuple(each for message in last.messages for each in message.attachments),
        reply_to=request.reply_to,
        rights=request.rights,
        dry_run=last.request.dry_run or state.dry_runs(request),
    )
    return Response("", (ev.Retracted(last.request.id), ev.Received(again)))


async def dry_run(invocation: Invocation) -> Response:
    request = invocation.request
    on = invocation.switch(invocation.state.dry_runs(request))
    # Under both names, so that linking or unlinking an account does not end it.
    names = sorted({request.person, request.sender})
    told = "on: the agent shows you its calls here and changes nothing. Commands still act" if on else "off"
    return Response(f"Dry run is {told}.", tuple(ev.DryRunSet(name, on) for name in names))
