"""Fan-outs on SQLite. A child's row lasts until it is done; a batch without children is joined."""

import time

from hydrant.backends.embedded.database import Database
from hydrant.ports.fanout import FanOutSteps

WIDTH = 8
# As long as Step Functions remembers the name of an execution.
_REMEMBER_SECONDS = 90 * 86_400


class SqliteFanOut:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def start(self, batch: str, children: int, timeout: int) -> None:
        with self._database.transaction() as sql:
            if sql.execute("INSERT OR IGNORE INTO batches VALUES (?, ?, NULL)", (batch, timeout)).rowcount:
                sql.executemany(
                    "INSERT INTO children VALUES (?, ?, NULL)", ((batch, n) for n in range(children))
                )
        self._database.news.set()

    async def finish(self, token: str) -> None:
        batch, _, position = token.partition(":")
        self._change("DELETE FROM children WHERE batch = ? AND position = ?", batch, position)
        self._database.news.set()

    async def advance(self, steps: FanOutSteps) -> None:
        """Each step is taken before it is noted, so a crash or a second process can only repeat it."""
        for batch, timeout in self._database.read("SELECT name, timeout FROM batches WHERE joined IS NULL"):
            front = self._database.read(
                "SELECT position, deadline FROM children WHERE batch = ? ORDER BY position LIMIT ?",
                batch,
                WIDTH,
            )
            for position, deadline in front:
                token = f"{batch}:{position}"
                if deadline is None:
                    if await steps.start_child(batch, position, token):
                        await self.finish(token)
                    started = "UPDATE children SET deadline = ? WHERE batch = ? AND position = ?"
                    self._change(started, time.time() + timeout, batch, position)
                elif deadline <= time.time():
                    await self.finish(token)
            if not front:
                await steps.join(batch)
                self._change("UPDATE batches SET joined = ? WHERE name = ?", time.time(), batch)
                self._change("DELETE FROM batches WHERE joined < ?", time.time() - _REMEMBER_SECONDS)

    def _change(self, statement: str, *values: object) -> None:
        with self._database.transaction() as sql:
            sql.execute(statement, values)
