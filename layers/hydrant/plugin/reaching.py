"""A plug-in's way to its own secret, to the service that its settings name, and to the chat."""

import asyncio
import io
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from hydrant.agent.context import Call, Services
from hydrant.domain.errors import BackendError, HydrantError, ToolError
from hydrant.domain.inbox import File
from hydrant.domain.redaction import conceal
from hydrant.domain.secrets import MADE, check_name, check_value
from hydrant.domain.sessions import delegation_of, folder_of
from hydrant.sessions.known_secrets import announce_change

if TYPE_CHECKING:
    from hydrant.outbound.fetching import Fetched

_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")


async def own_secret(services: Services, name: str, make: Callable[[], str]) -> str:
    """The secret `plugin.NAME`, made if there is none. Callers that race all get the same one."""
    secrets, name = services.backend.secrets, MADE + name
    check_name(name)
    if value := await secrets.get(name):
        return conceal(value)
    check_value(made := make())
    value = conceal(made) if await secrets.add(name, made) else await secrets.get(name)
    if not value:
        raise BackendError(f"The secret {name} is there, but cannot be read yet.")
    await announce_change(services.backend)
    return conceal(value)


async def request(
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    json: object = None,
    seconds: float = 30,
    most: int = 10**7,
) -> "Fetched":
    """GET, or POST with `json`. Any status is an answer, and none at all is a `HydrantError`.

    It reaches private addresses too, so the host must come from the settings and never from a model.
    """
    from hydrant.outbound.fetching import call_endpoint

    return await call_endpoint(url, most=most, seconds=seconds, headers=headers, json=json)


async def keep_picture(call: Call, folder: str, data: bytes, *, send: bool) -> str:
    """Save it in that folder of the workspace, and perhaps send it to the chat. Returns what to report."""
    from hydrant.sandbox.workspace import open_files

    kind = await asyncio.to_thread(_format_of, data)
    name = f"{call.id[:12]}.{kind}"
    await (await open_files(call)).put(f"{folder}/{name}", data)
    saved = f"Saved as /workspace/{folder}/{name}"
    if not send or delegation_of(call.session):
        return f"{saved}."
    await call.services.backend.blobs.put(blob := f"{folder_of(call.session)}/{call.id}", data)
    try:
        arrived = await call.post(File(name, f"image/{kind}", blob, len(data)))
    except BackendError:
        raise
    except (ToolError, HydrantError) as error:
        return f"{saved}. {error}"
    return f"{saved}, and {'sent' if arrived else 'on its way'} to the user."


def _format_of(data: bytes) -> str:
    from PIL import Image

    try:
        return str(Image.open(io.BytesIO(data), formats=_FORMATS).format).lower()
    except (OSError, Image.DecompressionBombError):
        raise ToolError(f"What came back is no picture ({', '.join(_FORMATS)}).") from None
