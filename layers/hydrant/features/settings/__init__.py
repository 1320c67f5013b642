"""What a chat or topic chooses for itself: its time zone, its model, and how much it is shown."""

from hydrant.agent.commands import ChatCommand, Invocation, Response, on_or_off
from hydrant.agent.registry import Registry
from hydrant.domain import events as ev
from hydrant.domain.errors import HydrantError
from hydrant.features.settings import clock, models, tools


def register(registry: Registry) -> None:
    for command in (
        ChatCommand("start", "", "Say hello and check the clock", clock.start),
        ChatCommand(
            "timezone",
            "[CITY|OFFSET|default]",
            "Show or set this chat's time zone",
            clock.timezone,
            choices=clock.choices,
        ),
        ChatCommand("models", "", "List the models", models.models),
        ChatCommand(
            "model", "[NAME|default]", "Choose this chat's model", models.model, choices=models.choices
        ),
        ChatCommand("verbose", "[on|off]", "Show the arguments of tools at work", verbose, choices=on_or_off),
    ):
        registry.add_command(command)
    for tool in tools.Asked(registry.commands).tools:
        registry.add_tool(tool)


async def verbose(invocation: Invocation) -> Response:
    on = invocation.switch(invocation.state.settings.get("verbose") == "on")
    if on and invocation.request.shared and invocation.request.rights.role != "owner":
        raise HydrantError("It would show everybody's calls here, so only an owner can turn it on.")
    told = "on: the status line shows each tool's arguments" if on else "off"
    return Response(f"Verbose is {told}.", (ev.SettingChanged("verbose", "on" if on else ""),))
