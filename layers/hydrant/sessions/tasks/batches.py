"""The steps of a fan-out: start each child, then see that every one has ended and its parent knows."""

import asyncio

from msgspec.structs import replace

from hydrant.agent.context import Sender
from hydrant.domain.inbox import CallResult, Message, Results
from hydrant.domain.sessions import depth_of
from hydrant.ports.blobs import Blobs
from hydrant.ports.table import Delete, Equals, Present, Row, Table, Update
from hydrant.sessions import payloads
from hydrant.sessions.tasks import ending, progress, rows
from hydrant.sessions.tasks.rows import Task


class Batches:
    def __init__(self, table: Table, blobs: Blobs, inbox: Sender) -> None:
        self._table = table
        self._blobs = blobs
        self._inbox = inbox

    async def start_child(self, batch: str, index: int, token: str) -> bool:
        if not (row := await self._table.get(rows.batch_key(batch))):
            return True
        key = rows.key(row["parent"], row["tasks"][index])
        # The token first: whoever ends the task from here on finds it, and an earlier end is seen here.
        placing = Update(key, append={"tokens": [token]}, when=Present(), durable=False)
        task = await rows.change(self._table, placing)
        if not task or task.over:
            return True
        running: Row = {"state": "running", "started": rows.now()}
        start = Update(key, set=running, when=Equals("state", "queued"), durable=False)
        task = await rows.change(self._table, start) or await rows.find(self._table, task.parent, task.id)
        if not task or task.over:
            return True
        brief = await self._table.get(rows.brief_key(task.parent, task.id)) or {}
        message = await payloads.load_item(self._blobs, brief)
        if not isinstance(message, Message) or not message.assignment:
            task = await ending.close(self._table, task, "failed", fault="The task was damaged in storage.")
            await ending.announce(self._table, self._inbox, task)
            return True
        timed = replace(message.assignment, until=task.started / 1000 + task.seconds)
        await self._inbox.send(task.session, replace(message, assignment=timed))
        # A stop ends only what came before it, and one may have got ahead of the message.
        if not (now := await rows.find(self._table, task.parent, task.id)) or (now.over and not now.answer):
            await self._inbox.send(task.session, replace(ending.STOP, id="unwanted"))
        return False

    async def join(self, batch: str) -> None:
        if not (row := await self._table.get(rows.batch_key(batch))):
            return
        tasks = await asyncio.gather(*(self._settled(row["parent"], task) for task in row["tasks"]))
        if awaited := [task for task in tasks if task and not task.handler]:
            # The root's answer is about to come, and should not find the message behind.
            urgent = "" if depth_of(row["parent"]) else batch
            await progress.refresh(self._table, self._inbox, row["parent"], awaited[0].turn, urgent)
            results = await asyncio.gather(*map(self._result, awaited))
            await self._inbox.send(row["parent"], Results(f"join:{batch}", tuple(results)))
        await self._table.write(Delete(rows.batch_key(batch)))

    async def _settled(self, parent: str, task_id: str) -> Task | None:
        if not (task := await rows.find(self._table, parent, task_id)):
            return None
        if task.state == "queued":
            task = await ending.close(self._table, task, "failed", fault="The sub-agent could not start.")
        elif task.state == "running":
            task = await ending.close(self._table, task, "timed out", fault=ending.LATE)
        if task.started and not task.answer:
            await self._inbox.send(task.session, ending.STOP)
        if task.handler:
            await ending.announce(self._table, self._inbox, task)
        await ending.drop_brief(self._table, self._blobs, task)
        return task

    async def _result(self, task: Task) -> CallResult:
        text = ending.excerpt(task, await ending.answer_of(self._table, self._blobs, task), task.room)
        return CallResult(task.key, text, task.state != "done", untrusted=bool(task.answer))
