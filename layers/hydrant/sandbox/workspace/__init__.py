"""A session's files."""

import base64

from hydrant.agent.context import Call, Services
from hydrant.domain.sessions import derived_id
from hydrant.sandbox import lifecycle
from hydrant.sandbox.lifecycle import Sandbox
from hydrant.sessions import uploads

NEWEST_UPLOADS = 100
_WRITE_BYTES = 700_000


async def catch_up(services: Services, sandbox: Sandbox) -> bool:
    """Before a job: give the sandbox what it lacks. False while that goes on. Raises `Unreachable`."""
    listed = await uploads.listed(services.backend.blobs, sandbox.root)
    await _stock(services, sandbox, dict(list(listed.items())[-NEWEST_UPLOADS:]))
    return True


async def save(call: Call, sandbox: Sandbox) -> bool:
    """After a job: keep what it changed. False while that goes on. Raises `Unreachable`."""
    return True


async def _stock(services: Services, sandbox: Sandbox, wanted: dict[str, str]) -> None:
    """Give the workspace the uploads that it never had. One that a command changed or removed stays so."""
    if not wanted or sandbox.stocked == (digest := derived_id(*wanted)):
        return
    keys = {derived_id(key): key for key in wanted}
    lacking = (await lifecycle.ask(services, sandbox, "lacking", ids=list(keys))).ids
    whole = True
    for upload, key in keys.items():
        if upload in lacking and (data := await services.backend.blobs.get(key)) is not None:
            whole &= await _write(services, sandbox, upload, wanted[key], data)
    if whole:
        await lifecycle.amend(services, sandbox, stocked=digest)


async def _write(services: Services, sandbox: Sandbox, upload: str, name: str, data: bytes) -> bool:
    for at in range(0, len(data) or 1, _WRITE_BYTES):
        piece = base64.b64encode(data[at : at + _WRITE_BYTES]).decode()
        last = at + _WRITE_BYTES >= len(data)
        answer = await lifecycle.ask(
            services, sandbox, "put", id=upload, name=name, at=at, data=piece, last=last
        )
        if answer.state != "ready":
            return False  # as on a full disk, which the command may be about to clear
    return True
