"""A task ends once. Its end is stored first, and all that follows from it is safe to repeat."""

import asyncio

from hydrant.agent.calls import MAX_RESULT_CHARACTERS
from hydrant.agent.context import Sender, Services
from hydrant.config.schema import Config
from hydrant.domain import events as ev
from hydrant.domain.inbox import Alarm, Stop
from hydrant.ports.backend import Backend
from hydrant.ports.blobs import Blobs
from hydrant.ports.table import Delete, Table, Update, Value
from hydrant.sessions import chain
from hydrant.sessions.tasks import progress, rows
from hydrant.sessions.tasks.rows import State, Task

STOP = Stop("stopped-by-parent")
LATE = "The sub-agent did not answer in time, and was stopped."
# The characters that the results of one step may take together: about 15,000 tokens of English.
_ROOM = 60_000


def share(config: Config, among: int) -> int:
    """The characters that each of that many results may take in a context."""
    window = min((model.context_window or _ROOM for model in config.models.values()), default=_ROOM)
    return min(MAX_RESULT_CHARACTERS, min(_ROOM, window) // among)


def excerpt(task: Task, text: str, room: int) -> str:
    """With the end of a long text too, where its conclusion tends to be."""
    if len(text) <= room:
        return text
    tail = room // 4
    return f"{page(task, text, room - tail, 0)}\n{text[len(text) - tail :]}"


def page(task: Task, text: str, room: int, offset: int) -> str:
    if (end := offset + room) >= len(text):
        return text[offset:]
    more = f'use_tool read_result {{"task":"{task.short}","offset":{end}}}'
    return f"{text[offset:end]}\n[Cut at {end:,} of {len(text):,} characters. More: {more}]"


async def output(backend: Backend, task: Task) -> str:
    return await answer_of(backend.table, backend.blobs, task)


async def answer_of(table: Table, blobs: Blobs, task: Task) -> str:
    """The whole of it. It stays in the child's journal, and is exported and erased with that."""
    if not task.answer:
        return task.fault
    reply = await chain.event_at(table, blobs, task.session, task.answer)
    return reply.text if isinstance(reply, ev.Reply) else "The sub-agent's answer can no longer be read."


async def close(table: Table, task: Task, state: State, **fields: Value) -> Task:
    """Return it as it then is, which is not as asked if it was over already."""
    end = Update(task.row, set={"state": state, "ended": rows.now(), **fields}, when=rows.NOT_OVER)
    return await rows.change(table, end) or await rows.find(table, task.parent, task.id) or task


async def announce(table: Table, inbox: Sender, task: Task) -> None:
    if task.handler and (task.key or task.state == "cancelled"):
        name = f"task-{task.id}" if task.key else f"node-{task.id}-{task.ended}"
        await inbox.send(task.parent, Alarm(name, 0, task.handler, task.data))
    await progress.refresh(table, inbox, task.parent, task.turn)


async def end(services: Services, task: Task, state: State, **fields: Value) -> Task:
    table = services.backend.table
    task = await close(table, task, state, **fields)
    if task.started and task.key and not task.answer:
        await services.inbox.send(task.session, STOP)
    await announce(table, services.inbox, task)
    for token in task.tokens:
        await services.backend.fanout.finish(token)
    return task


async def cancel(services: Services, session: str, task_id: str) -> None:
    """With all below it."""
    table = services.backend.table
    if not (top := await rows.find(table, session, task_id)):
        return
    # From the top, so that nothing new is started in place of what is cancelled.
    await _cancel(services, top)
    if top.started:
        descendants = rows.below(await rows.tree(table, session), top.id)
        await asyncio.gather(*(_cancel(services, task) for task in descendants if not task.over))


async def _cancel(services: Services, task: Task) -> None:
    if not task.over or task.state == "cancelled":
        await end(services, task, "cancelled", fault="The task was cancelled. Do not start it again unasked.")


async def forget(services: Services, task: Task) -> None:
    """Its session is erased with the call that it served."""
    backend = services.backend
    # Its place in the fan-out would otherwise be held until its time is up.
    for token in task.tokens:
        await backend.fanout.finish(token)
    await drop_brief(backend.table, backend.blobs, task)
    await backend.table.write(Delete(task.row))


async def drop_brief(table: Table, blobs: Blobs, task: Task) -> None:
    if row := await table.get(key := rows.brief_key(task.parent, task.id)):
        if "blob" in row:
            await blobs.delete(row["blob"])
        await table.write(Delete(key))
