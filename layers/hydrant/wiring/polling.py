"""Runs the bots with no public address. What they fetch goes through the same code as a webhook's request."""

import asyncio
import contextlib
import importlib.util
import shlex
import sys
from collections.abc import Callable, Iterator

from hydrant.channels.discord import routes as discord_routes
from hydrant.channels.discord.interactions import Interaction
from hydrant.channels.ingress import Ingress
from hydrant.channels.requests import Request
from hydrant.channels.telegram import routes as telegram_routes
from hydrant.channels.telegram.polling import Poller
from hydrant.config.schema import DiscordBot, TelegramBot
from hydrant.domain.errors import HydrantError, first_of
from hydrant.domain.redaction import redact
from hydrant.features.agents.outside import Bot
from hydrant.ports.channels import Refused, TryLater, Unconfirmed
from hydrant.sessions.lineup import stored_lineup
from hydrant.wiring.channels import bot_token, discord_channel, note_username, webhook_secret
from hydrant.wiring.listening import build_listener
from hydrant.wiring.local import Local

_GATEWAY_LIBRARY = "hikari>=2.7,<3"
_WITHOUT_INTENT = ". Without the Message Content intent, it reads only DMs and mentions."

_LOOK_SECONDS = 1

Say = Callable[[str], None]


class Polling:
    def __init__(self, local: Local) -> None:
        self._local = local
        self._links: dict[str, _Telegram | _Discord] = {}

    async def survey(self) -> dict[str, str]:
        """The bots that are served elsewhere, each with that URL. Nothing is changed yet."""
        if not (bots := await self._bots()):
            raise HydrantError("--poll needs a bot. Add one under `bots` in hydrant.yaml.")
        urls = {}
        for name in self._local.config.bots:
            self._links[name] = link = await self._link(name, bots[name])
            with _about(name):
                urls[name] = redact(await link.source.endpoint())
        return {name: url for name, url in urls.items() if url}

    async def run(self, ingress: Ingress, say: Say) -> None:
        """Take over the bots that were surveyed, and serve them until cancelled."""
        self._local.runtime.looks_for_replies = False  # the Gateway pushes them

        async def serve(name: str) -> None:
            with _about(name):
                await self._links[name].run(ingress, say)

        async with asyncio.TaskGroup() as tasks:
            for name in self._links:
                tasks.create_task(serve(name))
            running: dict[tuple[str, Bot], asyncio.Task[None]] = {}
            while True:
                wanted = {pair for pair in (await self._bots()).items() if pair[0] not in self._links}
                for pair in running.keys() - wanted:
                    running.pop(pair).cancel()
                for pair in wanted - running.keys():
                    running[pair] = tasks.create_task(self._serve_made(*pair, ingress, say))
                await asyncio.sleep(_LOOK_SECONDS)

    async def _serve_made(self, name: str, bot: Bot, ingress: Ingress, say: Say) -> None:
        """The bot of an agent that was made while Hydrant runs. Its faults do not end the server."""
        while True:
            try:
                link = await self._link(name, bot)
                try:
                    with _about(name):
                        await link.run(ingress, say)
                finally:
                    await link.source.close()
            except* HydrantError as errors:
                say(f"{first_of(errors)} It is tried again in a minute.")
            await asyncio.sleep(60)

    async def _bots(self) -> dict[str, Bot]:
        lineup = await stored_lineup(self._local.backend.table).read()
        bots = lineup.over(self._local.config).bots
        return {name: bot for name, bot in bots.items() if bot.agent not in lineup.leaving}

    async def _link(self, name: str, bot: Bot) -> "_Telegram | _Discord":
        token = await bot_token(name, bot.token, self._local.references)
        if isinstance(bot, TelegramBot):
            return _Telegram(self._local, name, bot, token)
        return _Discord(self._local, name, bot, token)

    async def aclose(self) -> None:
        for link in self._links.values():
            await link.source.close()


class _Telegram:
    def __init__(self, local: Local, name: str, bot: TelegramBot, token: str) -> None:
        self._local, self._name, self._bot = local, name, bot
        self.source = Poller(name, token, bot.api_url)

    async def run(self, ingress: Ingress, say: Say) -> None:
        local = self._local
        secret = await webhook_secret(self._name, self._bot, local.references, local.backend.secrets)
        headers = {"x-telegram-bot-api-secret-token": secret}

        async def receive(update: bytes) -> object:
            return (
                await telegram_routes.receive(ingress, Request({"bot": self._name}, {}, headers, update))
            ).body

        username = await self.source.take_over(local.runtime.registry.commands.values())
        await note_username(local.backend, self._name, username)
        say(f"Telegram bot {self._name}: polling as @{username}")
        await self.source.run(receive)


class _Discord:
    def __init__(self, local: Local, name: str, bot: DiscordBot, token: str) -> None:
        if not importlib.util.find_spec("hikari"):
            line = shlex.join([sys.executable, "-m", "pip", "install", _GATEWAY_LIBRARY])
            raise HydrantError(f"For Discord's Gateway, --poll needs one more package. Run:\n\n  {line}")
        from hydrant.channels.discord.gateway import Connection

        self._local, self._name, self._bot = local, name, bot
        self.source = Connection(name, token, bot.api_url)

    async def run(self, ingress: Ingress, say: Say) -> None:
        async def receive(interaction: Interaction) -> object:
            return (await discord_routes.respond(*await ingress.admission(), self._name, interaction)).body

        async def connected() -> None:
            # Only now, so that a Gateway that refuses the bot leaves it where it was served.
            await self._register()
            await self.source.remove_endpoint()
            hears = "" if self.source.reads_content else _WITHOUT_INTENT
            say(f"Discord bot {self._name}: connected to the Gateway{hears}")

        crew = await self._local.runtime.crews.of(self._bot.agent)
        listener = await build_listener(crew.loop.services, self._name)
        assert listener
        async with contextlib.aclosing(listener):
            await self.source.run(receive, listener, connected)

    async def _register(self) -> None:
        channel = await discord_channel(self._name, self._bot, self._local.references)
        try:
            await channel.register(self._local.runtime.registry.commands.values())
        finally:
            await channel.close()


@contextlib.contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except* (Refused, TryLater, Unconfirmed) as errors:
        raise HydrantError(f"The bot {name} could not be connected. {first_of(errors)}") from None
