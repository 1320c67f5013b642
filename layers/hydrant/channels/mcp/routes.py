"""The two addresses that a sign-in to an MCP server needs. Neither takes a key: a browser has none."""

from urllib.parse import quote, urlencode

from msgspec.structs import replace

from hydrant.channels.ingress import Ingress
from hydrant.channels.requests import Answer, HttpError, Request, Route
from hydrant.domain.sessions import derived_id
from hydrant.sessions import mcp_signins
from hydrant.sessions.mcp_entry import CALLBACK, CLIENT

_RETURNED = ("code", "state", "iss", "error")


async def callback(ingress: Ingress, request: Request) -> Answer:
    """Passes the browser's address on as the owner could have pasted it. Only the first visit counts."""
    state = request.query.get("state", "")
    if not state.isascii() or not (waiting := await mcp_signins.find(ingress.table, state)):
        raise HttpError(404, "This sign-in is unknown, used or too old. /mcp signin NAME starts another.")
    query = urlencode({name: request.query[name] for name in _RETURNED if name in request.query})
    base = await mcp_signins.base_url(ingress.table)
    returned = f"{base}{CALLBACK}/{quote(request.path['issuer'], safe='')}?{query}"
    message = replace(waiting.asked, id=derived_id("mcp", state), text=f"/mcp signin {returned}")
    await ingress.door.enter(waiting.session, message)
    return Answer("You can close this page. Hydrant tells you in the chat how it went.")


async def client(ingress: Ingress, request: Request) -> Answer:
    """The Client ID Metadata Document, which spares a registration."""
    base = await mcp_signins.base_url(ingress.table)
    return Answer(
        {
            "client_id": f"{base}{CLIENT}",
            "client_name": "Hydrant",
            "redirect_uris": [f"{base}{CALLBACK}/cimd"],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": "none",
        }
    )


ROUTES = (Route("GET", f"{CALLBACK}/{{issuer}}", callback), Route("GET", CLIENT, client))
