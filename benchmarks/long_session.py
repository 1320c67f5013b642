"""Turn 5,000 of a session, beside an early turn of another whose transcript is as long."""

import asyncio
import json
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from statistics import median
from typing import Any
from unittest import mock

from benchmarks.agents import Agent, Hydrant
from benchmarks.model import ANSWER
from benchmarks.report import Row
from hydrant.config.discovery import FILE_NAME
from hydrant.config.reader import read_config
from hydrant.domain.inbox import Message
from hydrant.domain.sessions import DEFAULT_AGENT, named_session
from hydrant.wiring.local import Local

TURNS = 5000
_SAMPLES = 30
_MOST_RATIO = 1.2
_QUESTION = "What should I cook tonight, if I have rice and eggs?"


def measure(ours: Hydrant, peer: Agent | None) -> Iterator[Row]:
    yield from asyncio.run(_Sessions(ours).rows())


class _Sessions:
    def __init__(self, ours: Hydrant) -> None:
        self._model = ours.model
        self._local = Local(ours.home, read_config(ours.home / FILE_NAME))
        self._pump = self._local.pump()
        self._read = 0

    async def rows(self) -> list[Row]:
        pumping, table = asyncio.create_task(self._pump.run()), self._local.backend.table
        try:
            with (
                mock.patch.object(table, "get", self._counting(table.get)),
                mock.patch.object(table, "query", self._counting(table.query)),
            ):
                await self._grow()
                return [*await self._compare("warm"), *await self._compare("cold")]
        finally:
            pumping.cancel()
            await self._local.close()

    async def _grow(self) -> None:
        for _ in range(TURNS - 1):
            await self._turn("old")
        length = len(json.loads(self._model.last_request)["messages"])
        # Each turn adds two messages. The system message and the summary are the others.
        for _ in range(length // 2):
            await self._turn("young")

    async def _compare(self, worker: str) -> list[Row]:
        """The two take turns, so that both grow alike and meet the same load."""
        old, young = [], []
        for _ in range(_SAMPLES):
            old.append(await self._turn("old", cold=worker == "cold"))
            young.append(await self._turn("young", cold=worker == "cold"))
        names = (f"Turn {TURNS:,}, {worker} worker", "ms"), ("… rows read", ""), ("… request", "bytes")
        return [
            Row(
                name,
                unit,
                [median(each[at] for each in turns) for turns in (old, young)],
                "early",
                None,
                _MOST_RATIO,
            )
            for at, (name, unit) in enumerate(names)
        ]

    async def _turn(self, name: str, cold: bool = False) -> tuple[float, int, int]:
        runtime, session, turn = self._local.runtime, named_session(DEFAULT_AGENT, name), secrets.token_hex(8)
        if cold:
            runtime.worker._warm.clear()
        began, self._read = time.perf_counter(), 0
        await runtime.inbox.send(session, Message(turn, _QUESTION, "terminal"))
        reply = await runtime.feed.reply(session, turn, wait=60)
        await self._pump.settle()
        if not reply or reply.text != ANSWER:
            raise RuntimeError(f"The turn failed: {reply}")
        return 1000 * (time.perf_counter() - began), self._read, len(self._model.last_request)

    def _counting(self, read: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
        async def counted(*arguments: object, **options: object) -> object:
            found = await read(*arguments, **options)
            self._read += len(found) if isinstance(found, list) else 1
            return found

        return counted
