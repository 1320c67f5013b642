"""Keeps a call that was let through for a sandbox from running on the host.

The policy judges a call once. While it waits, Hydrant may start anew and find Docker stopped.
"""

import time

from hydrant.agent.context import Call
from hydrant.domain.errors import ToolError
from hydrant.domain.records import stamp
from hydrant.domain.sessions import agent_of
from hydrant.ports.table import Key, Put

_PARTITION = "sandboxes#awaited"
_KEEP_SECONDS = 30 * 86_400


async def note_wait(call: Call) -> None:
    backend = call.services.backend
    if backend.sandboxes.isolated and not backend.sandboxes.remote:
        row = stamp(agent_of(call.session)) | {"expires": int(time.time()) + _KEEP_SECONDS}
        await backend.table.write(Put(Key(_PARTITION, call.id), row))


async def check(call: Call) -> None:
    backend = call.services.backend
    if not backend.sandboxes.isolated and await backend.table.get(Key(_PARTITION, call.id)):
        raise ToolError("This call waited for a sandbox, and this machine now has none. Nothing was run.")
