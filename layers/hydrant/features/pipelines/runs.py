"""A run's plan, which never changes. How far it has come is read from its steps' tasks."""

import asyncio
from functools import cached_property

import msgspec

from hydrant.domain.inbox import Message
from hydrant.domain.pipelines import Graph, Step
from hydrant.domain.records import FORMAT, Record, encode
from hydrant.domain.sessions import derived_id, root_of
from hydrant.ports.table import Key, Put, Row, Table
from hydrant.sessions.pipelines import Author
from hydrant.sessions.tasks import rows
from hydrant.sessions.tasks.rows import Task


class Run(Record, frozen=True, dict=True):
    id: str  # that of the call which waits for it
    session: str
    call: str  # that call's key
    request: Message  # without its content. The steps get its rights.
    author: Author
    steps: tuple[Step, ...]
    name: str = ""  # of the saved pipeline
    inputs: dict[str, str] = {}  # noqa: RUF012
    reused: dict[str, str] = {}  # noqa: RUF012 (by step, the task of an earlier run that did it)
    final_only: bool = False

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.steps, self.inputs)

    @property
    def title(self) -> str:
        return f"Pipeline {self.name}".strip()

    def task_id(self, step: str) -> str:
        """Always the same, which is what starts a step only once."""
        return self.reused.get(step) or derived_id(self.id, step)

    async def tasks(self, table: Table) -> dict[str, Task]:
        names = list(self.graph.steps)
        found = await asyncio.gather(*(rows.find(table, self.session, self.task_id(name)) for name in names))
        return {name: task for name, task in zip(names, found, strict=True) if task}

    def put(self) -> Put:
        return Put(key(self.session, self.id), rows.marks(self.session) | {"data": encode(self)})


def key(session: str, run: str = "") -> Key:
    return Key(f"pipeline-runs#{root_of(session)}", run)


def read(row: Row | None) -> Run | None:
    try:
        return msgspec.json.decode(row["data"], type=Run) if row and row.get("v") == FORMAT else None
    except msgspec.DecodeError:
        return None


async def find(table: Table, session: str, run: str) -> Run | None:
    """`session` is any under the same root."""
    return read(await table.get(key(session, run)))
