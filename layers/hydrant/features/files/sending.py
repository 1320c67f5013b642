"""Files into and out of a workspace, in pieces that one call to its runner can carry."""

import asyncio
import mimetypes
import posixpath

from hydrant.agent.context import Call, Services, Wait
from hydrant.agent.tools import Effect, Intent
from hydrant.domain.errors import ToolError
from hydrant.domain.inbox import File
from hydrant.domain.redaction import redact
from hydrant.domain.sessions import depth_of, folder_of, root_of
from hydrant.ports.sandboxes import Unreachable
from hydrant.sandbox import lifecycle, workspace
from hydrant.sandbox.lifecycle import STARTING, Sandbox

MAX_SENT_BYTES = 25 * 2**20
# In base64, these stay under the runner's limit on a request and the caller's on an answer.
_READ_BYTES = 360_000
_WORKSPACE = "/workspace/"
_UNCONFIRMED = "is waiting to be delivered. If that fails, the user is told at once and you next turn."


async def send_file(call: Call, path: str, caption: str = "") -> str | Wait:
    """Send the user a file from /workspace: an image or any document."""
    if depth_of(call.session):
        raise ToolError("A sub-agent cannot send files. Name the path in your answer instead.")
    inside = _inside(path)
    name = " ".join(redact(posixpath.basename(inside)).split())[-100:]
    if call.state:
        return f"{name} {_UNCONFIRMED}"
    if (data := await _fetch(call.services, root_of(call.session), inside)) is None:
        return STARTING
    if await asyncio.to_thread(_holds_secret, data):
        raise ToolError(f"{name} holds the value of a secret, so it was not sent. Take that out first.")
    key = f"{folder_of(call.session)}/{call.id}"
    await call.services.backend.blobs.put(key, data)
    mime, packing = mimetypes.guess_type(f"/{name}")
    file = File(name, mime if mime and not packing else "application/octet-stream", key, len(data), caption)
    return f"Sent {name} ({len(data):,} bytes)." if await call.post(file) else f"{name} {_UNCONFIRMED}"


def assess(path: str, caption: str) -> Intent:
    return Intent(Effect.WORKSPACE, paths=(_WORKSPACE + _inside(path),))


def _inside(path: str) -> str:
    whole = posixpath.normpath(posixpath.join(_WORKSPACE, path.removeprefix("~/")))
    if not whole.startswith(_WORKSPACE) or not path.isprintable() or len(path) > 4096:
        raise ToolError("Only a file under /workspace can be sent. Copy it there first.")
    return whole.removeprefix(_WORKSPACE)


def _holds_secret(data: bytes) -> bool:
    text = data.decode(errors="replace")
    return redact(text) != text


async def _fetch(services: Services, root: str, path: str) -> bytes | None:
    """None while the sandbox starts."""
    sandbox = await lifecycle.obtain(services, root)
    if sandbox is None:
        return None
    try:
        await workspace.catch_up(services, sandbox)
        return await _read(services, sandbox, path)
    except Unreachable:
        await lifecycle.give_up_on(services, sandbox)
        return None


async def _read(services: Services, sandbox: Sandbox, path: str) -> bytes:
    data = bytearray()
    first = None
    while first is None or len(data) < first.size:
        answer = await lifecycle.ask(services, sandbox, "get", path=path, at=len(data), most=_READ_BYTES)
        first = first or answer
        if answer.state != "ready":
            raise ToolError(f"{path} cannot be read ({answer.output[:200]}). Nothing was sent.")
        if not 0 < first.size <= MAX_SENT_BYTES:
            raise ToolError(
                f"{path} has {first.size:,} bytes, and a file to send has 1 to {MAX_SENT_BYTES:,}."
            )
        expected = first.size, first.changed, min(_READ_BYTES, first.size - len(data))
        if (answer.size, answer.changed, len(answer.data)) != expected:
            raise ToolError(f"{path} changed while it was read. Nothing was sent. Try again.")
        data += answer.data
    return bytes(data)
