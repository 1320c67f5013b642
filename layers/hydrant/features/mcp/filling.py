"""A server's settings with its secrets filled in, at the moment of use."""

from urllib.parse import urlsplit

from msgspec.structs import replace

from hydrant.agent.context import Services
from hydrant.config.mcp import PLACEHOLDER, McpServer
from hydrant.config.references import granted
from hydrant.domain.errors import HydrantError
from hydrant.features.mcp.book import Entry
from hydrant.ports.mcp import Endpoint
from hydrant.sessions import mcp_signins
from hydrant.sessions.mcp_entry import CALLBACK, CLIENT


async def filled(services: Services, agent: str, server: McpServer) -> McpServer:
    references, wanted = services.references, dict(server.secrets)
    if others := server.placeholders - wanted.keys():
        known = granted(services.config, agent, await services.backend.secrets.names())
        for name in sorted(others - known.keys()):
            raise HydrantError(f"It needs the secret {name}. An owner can send /secret set {name} VALUE.")
        wanted |= {name: known[name] for name in others}
    values = {name: await references.resolve(each) for name, each in wanted.items()}

    def fill(text: str) -> str:
        return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), text)

    async def header(name: str, written: str) -> str:
        value = fill(written) if PLACEHOLDER.search(written) else await references.header(name, written)
        if not (value.isascii() and value.isprintable()):
            raise HydrantError(f"The header {name} holds a character that no header can.")
        return value.strip()

    if (oauth := server.oauth) and oauth.client_secret:
        oauth = replace(oauth, client_secret=await references.resolve(oauth.client_secret))
    return replace(
        server,
        url=server.url and fill(server.url),
        headers={name: await header(name, written) for name, written in server.headers.items()},
        oauth=oauth,
        args=tuple(map(fill, server.args)),
        env={name: values[name] for name in server.secrets if server.command}
        | {name: fill(value) for name, value in server.env.items()},
    )


async def endpoint(services: Services, entry: Entry, server: McpServer) -> Endpoint:
    server = await filled(services, entry.agent, server)
    try:
        parts = urlsplit(server.url or "")
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        raise HydrantError("Its URL has no valid host and port.") from None
    host = f"[{parts.hostname}]" if ":" in (parts.hostname or "") else parts.hostname
    base = await mcp_signins.base_url(services.backend.table)
    return Endpoint(
        entry.agent,
        entry.name,
        server.url or "",
        server.transport == "sse",
        server.headers,
        (f"{host}:{port}",) * server.private + tuple(services.config.web.private_hosts),
        server.seconds,
        f"{base}{CALLBACK}/{{issuer_hash}}",
        f"{base}{CLIENT}" if base.startswith("https://") else None,
        server.oauth,
        server.scopes,
    )
