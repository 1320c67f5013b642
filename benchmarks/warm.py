"""Turns in a process that has already taken one, and that process's memory."""

import contextlib
import json
import secrets
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from benchmarks.agents import Agent, Hydrant
from benchmarks.model import ANSWER, USE_THE_SHELL
from benchmarks.report import Row, alternating, peak_megabytes
from hydrant.sessions.inbox import MAX_CHARACTERS
from tests.support.served import Served, stop_sandboxes

_TURNS = 30
_MANY = 1000
_QUESTION = "What should I cook tonight, if I have rice and eggs?"
_LONGEST = (_QUESTION * MAX_CHARACTERS)[:MAX_CHARACTERS]


@dataclass(frozen=True)
class _Process:
    pid: int
    take: Callable[[str, str], tuple[float, str]]

    def turn(self, text: str = _QUESTION, session: str = "") -> float:
        """In a new session, unless one is named."""
        seconds, reply = self.take(session or secrets.token_hex(4), text)
        if reply.strip() != ANSWER:
            raise RuntimeError(f"The turn failed: {reply}")
        return seconds


def measure(ours: Hydrant, peer: Agent | None) -> Iterator[Row]:
    with contextlib.ExitStack() as stack:
        stack.callback(stop_sandboxes, ours.home)
        processes = [stack.enter_context(in_process(agent)) for agent in (ours, peer) if agent]
        yield from _rows("in process", processes)
    with _through_the_api(ours) as server:
        yield from _rows("`hydrant serve`", [server])


def _rows(where: str, processes: Sequence[_Process]) -> Iterator[Row]:
    ours = processes[0]
    turns = [partial(process.turn, session="long") for process in processes]
    yield Row(f"Warm turn, {where}", "ms", alternating(_TURNS, turns), most_ratio=0.5)
    peaks = [peak_megabytes(process.pid) for process in processes]
    yield Row("… peak memory by then", "MB", peaks, most_ratio=0.6)
    yield Row(
        "… with a `shell` call", "ms", alternating(_TURNS, [partial(ours.turn, USE_THE_SHELL, "shell")])
    )
    for _ in range(_MANY - _TURNS - 1):
        turns[0]()
    yield Row(f"… after {_MANY:,} turns in the session", "ms", alternating(_TURNS, turns[:1]))
    yield Row(f"… with {len(_LONGEST):,} characters", "ms", alternating(9, [partial(ours.turn, _LONGEST)]))
    yield Row("… peak memory after all of these", "MB", [peak_megabytes(ours.pid)])


@contextlib.contextmanager
def in_process(agent: Agent) -> Iterator[_Process]:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        agent.turns, env=agent.env, cwd=agent.home, stdin=pipe, stdout=pipe, text=True
    ) as child:

        def take(session: str, text: str) -> tuple[float, str]:
            assert child.stdout
            print(json.dumps([session, text]), file=child.stdin, flush=True)
            seconds, reply = json.loads(child.stdout.readline())
            return seconds, str(reply)

        yield _Process(child.pid, take)


@contextlib.contextmanager
def _through_the_api(ours: Hydrant) -> Iterator[_Process]:
    with Served(ours.home.with_name("served"), ours.config) as served:

        def take(session: str, text: str) -> tuple[float, str]:
            began = time.perf_counter()
            reply = served.say(text, session)["reply"]
            return time.perf_counter() - began, reply

        yield _Process(served.process.pid, take)
