"""Runs a job where no model's call is in hand, as in an alarm's handler. A table row stands in for the
journal, so the job still runs at most once.
"""

import time
from collections.abc import Awaitable, Callable

from hydrant.agent.context import Call, Services, Wait
from hydrant.domain.errors import ToolError
from hydrant.domain.inbox import File, Message, Notice
from hydrant.domain.records import stamp
from hydrant.domain.sessions import agent_of, derived_id, root_of
from hydrant.ports.table import Key, Put
from hydrant.sandbox import running

_REMEMBERED_SECONDS = 7 * 86_400


async def run(
    services: Services, session: str, request: Message, job: running.Job, patience: float = 1
) -> running.Finished | Wait:
    """The request's id names the job, for a week. After a `Wait`, call it again with the same id.

    The caller holds the session's lease, and has put the job to the policy.
    """
    return await running.run(await call_for(services, session, request, "", job.seconds), job, patience)


async def call_for(services: Services, session: str, request: Message, name: str, seconds: int) -> Call:
    """`name` tells apart the jobs of one request."""
    table, key = services.backend.table, Key(f"bound#{derived_id(session, request.id)}", f"job{name}")

    async def save(state: str) -> None:
        expires = int(time.time()) + seconds + _REMEMBERED_SECONDS
        await table.write(Put(key, stamp(agent_of(session)) | {"state": state, "expires": expires}))

    state = (await table.get(key) or {}).get("state", "")
    return stand_in(services, session, request, name, state, save)


def stand_in(
    services: Services,
    session: str,
    request: Message,
    key: str,
    state: str,
    save: Callable[[str], Awaitable[None]],
) -> Call:
    async def post(file: File) -> bool:
        raise ToolError("Only a model's call can send a file.")

    async def tell(text: str) -> None:
        notice = Notice(f"told-{derived_id(request.root.turn, text)}", text, request.root)
        if not request.errand:
            await services.inbox.send(root_of(session), notice)

    return Call(services, session, request, key, state, save, post, tell)
