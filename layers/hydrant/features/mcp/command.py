"""`/mcp`. What may hold a secret has passed the door, which sends on only what became of it."""

import logging

import msgspec
from msgspec.structs import replace

from hydrant.agent.commands import Invocation, Response
from hydrant.agent.grants import Grants
from hydrant.agent.shelves import Stored
from hydrant.config.mcp import McpServer
from hydrant.domain.errors import BackendError, HydrantError
from hydrant.domain.inbox import Message
from hydrant.domain.sessions import agent_of, derived_id
from hydrant.domain.text import counted
from hydrant.features.mcp import Remotes, apart, book, connecting, filling, is_behind, offers, upkeep, wording
from hydrant.features.mcp.book import Entry
from hydrant.sessions import mcp_signins
from hydrant.sessions.known_secrets import announce_change

log = logging.getLogger(__name__)

_HOW = "Write /mcp list, /mcp add JSON, or /mcp toggle|reconnect|remove|allow|signin NAME."


async def serve(remotes: Remotes, invocation: Invocation) -> str | Response:
    desk = _Desk(remotes, invocation)
    if is_behind(invocation.services, desk.agent):
        await upkeep.follow_the_file(invocation.services, desk.agent)
    verb, *more = invocation.request.text.split(maxsplit=1) or ["list"]
    rest = "".join(more)
    match verb.lower(), rest.split():
        case "adding", _:
            return await desk.add(*msgspec.json.decode(rest, type=tuple[dict[str, McpServer], set[str]]))
        case "returned", [secret]:
            return await desk.finish_sign_in(secret)
        case "refused", _:
            raise HydrantError(f"Nothing was added. {rest or _HOW}")
        case "list", ([] | [_]) as names:
            return await desk.listing(names)
        case "toggle", [name]:
            return await desk.toggle(await desk.named(name))
        case ("reconnect" | "signin") as which, [name]:
            if (entry := await desk.named(name)).off:
                raise HydrantError(f"{entry.name} is off. /mcp toggle {entry.name} switches it on.")
            return await desk.connect([entry.name], sign_in=which == "signin")
        case "remove", [name]:
            return await desk.remove(await desk.named(name))
        case "allow", [name, *offer]:
            return await desk.allow(await desk.named(name), "".join(offer))
    raise HydrantError(_HOW)


class _Desk:
    def __init__(self, remotes: Remotes, invocation: Invocation) -> None:
        self._remotes = remotes
        self._services = invocation.services
        self._session = invocation.session
        self._request = invocation.request
        self._table = invocation.services.backend.table
        self.agent = agent_of(invocation.session)

    async def named(self, name: str) -> Entry:
        entries = await book.every(self._table, self.agent)
        alike = [each for each in entries if each.name.lower() == name.lower()]
        if not alike:
            known = ", ".join(each.name for each in entries) or "none"
            raise HydrantError(f"There is no MCP server {name}. There are: {known}.")
        return next((each for each in alike if each.name == name), alike[0])

    async def listing(self, names: list[str]) -> str:
        entries = [await self.named(names[0])] if names else await book.every(self._table, self.agent)
        granted = set(await Grants(self._table, self.agent).all())
        lines = [
            wording.listed(each, server, granted)
            for each in entries
            if (server := each.server(self._services))
        ]
        lines += [wording.tools(entries[0])] if names and entries[0].tools else []
        return "\n\n".join(lines) or "There are no MCP servers. Send /mcp add and the mcpServers JSON."

    async def add(self, servers: dict[str, McpServer], off: set[str]) -> str:
        """One of the same name is replaced, and nothing that it was allowed carries over."""
        services, life = self._services, derived_id(self._session, self._request.id)
        present = {each.name: each for each in await book.every(self._table, self.agent)}
        declared = [name for name in servers if name in present and not present[name].added]
        if declared or len(present.keys() | servers.keys()) > book.MAX_SERVERS:
            await book.drop_secrets(services, servers.values())
            why = (
                f"{declared[0]} is in hydrant.yaml"
                if declared
                else f"An agent has at most {book.MAX_SERVERS} servers"
            )
            raise HydrantError(f"Nothing was added. {why}.")
        await announce_change(services.backend)
        for name, server in servers.items():
            if name in present and present[name].life != life:
                await self._discard(present[name])
            entry = Entry(
                self.agent, name, life, server, self._request.person, self._session, off=name in off
            )
            await upkeep.enter(services, entry, server)
        lines = [f"{name} is added, and off." for name in servers if name in off]
        if any(server.secrets for server in servers.values()):
            advice = " If your message is still there, delete it." * bool(self._request.reply_to)
            lines.append(f"Its keys are in the secret store.{advice}")
        return await self.connect([name for name in servers if name not in off], lines=tuple(lines))

    async def connect(
        self, names: list[str], sign_in: bool = False, returned: str = "", lines: tuple[str, ...] = ()
    ) -> str:
        """The answer comes when they are connected."""
        if not names:
            return "\n".join(lines)
        request = self._request
        asked = Message(request.id, "", request.sender, request.reply_to, request.rights)
        progress = connecting.Progress(asked, tuple(names), sign_in, returned, lines=lines)
        await connecting.begin(self._services, self._session, progress)
        return ""

    async def finish_sign_in(self, secret: str) -> str:
        secrets = self._services.backend.secrets
        waiting = await mcp_signins.find(self._table, connecting.state_in(await secrets.get(secret) or ""))
        if not waiting or agent_of(waiting.session) != self.agent:
            await secrets.delete(secret)
            raise HydrantError("That sign-in is unknown, used or too old. /mcp signin NAME starts another.")
        return await self.connect([waiting.server], returned=secret)

    async def toggle(self, entry: Entry) -> str:
        off = entry.off if entry.toggled == self._request.id else not entry.off

        async def edit(old: Entry | None) -> tuple[Entry, list[Stored]] | None:
            tools = [] if off else [offers.stand_in(entry.name)]
            return (replace(old, off=off, toggled=self._request.id, listing=""), tools) if old else None

        await book.change(self._services, self.agent, entry.name, edit)
        if not off:
            return await self.connect([entry.name])
        for session in await apart.of_server(self._table, self.agent, entry.name):
            await apart.stop(self._services, session)
        return f"{entry.name} is off."

    async def remove(self, entry: Entry) -> str:
        if not entry.added:
            raise HydrantError(f"{entry.name} is in hydrant.yaml. Take it out there, or use /mcp toggle.")
        await self._discard(entry)
        return f"Removed {entry.name}, with its secrets and approvals."

    async def allow(self, entry: Entry, offer: str) -> Response:
        if offer != entry.offer or not entry.reading:
            text, buttons = await wording.offer(self._table, entry)
            stale = "Its tools have changed since that offer. " * bool(offer)
            text = text or f"{entry.name} has no read-only tool that is not allowed yet."
            return Response(stale + text, buttons=buttons, settles=True, failed=bool(offer))
        for name, known in entry.reading.items():
            await Grants(self._table, self.agent).add(known.scope(name), self._request.person)
        if not (now := await book.find(self._table, self.agent, entry.name)) or now.offer != offer:
            await book.revoke(self._table, self.agent, entry.reading)
            raise HydrantError(f"{entry.name} has just changed. Send /mcp allow {entry.name} again.")
        return Response(
            f"Allowed {counted(len(entry.reading), 'read-only tool')} of {entry.name}.", settles=True
        )

    async def _discard(self, entry: Entry) -> None:
        if entry.signer and entry.added:
            try:
                endpoint = await filling.endpoint(self._services, entry, entry.added)
                await self._remotes(self._services.backend).sign_out(endpoint)
            except BackendError:
                raise
            except HydrantError as error:  # a service that is down must not keep it here
                log.warning("The tokens of %s were not revoked: %s", entry.name, error)
        await book.remove(self._services, entry)
