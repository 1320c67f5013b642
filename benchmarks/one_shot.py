"""One question from the command line, and the prompt that it sends."""

import json
import secrets
import subprocess
import time
from collections.abc import Iterator
from functools import partial

import msgspec

from benchmarks.agents import Agent, Hydrant
from benchmarks.model import ANSWER
from benchmarks.report import Row, alternating

_RUNS = 7


def measure(ours: Hydrant, peer: Agent | None) -> Iterator[Row]:
    agents = [ours, peer] if peer else [ours]
    times = alternating(_RUNS, [partial(to_answer, agent) for agent in agents])
    yield Row("`hydrant run`, start to answer", "ms", times, most_ratio=0.5)
    anthropic = Hydrant(ours.home.with_name("anthropic"), ours.model, "anthropic")
    yield Row("The same on Anthropic's wire", "ms", alternating(_RUNS, [partial(to_answer, anthropic)]))
    requests = [_first_request(agent) for agent in agents]
    yield Row("Fixed prompt: system text and tools", "bytes", [*map(_fixed_bytes, requests)], most=7250)
    yield Row("The whole first request", "bytes", [*map(len, requests)])


def to_answer(agent: Agent, text: str = "Hello") -> float:
    command, shown = agent.one_shot(secrets.token_hex(4), text), b""
    began = time.perf_counter()
    with subprocess.Popen(
        command, env=agent.env, cwd=agent.home, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        assert process.stdout
        while ANSWER.encode() not in shown:
            if not (more := process.stdout.read(65_536)):
                raise RuntimeError(f"{command[0]} did not answer: {shown.decode()}")
            shown += more
        seconds = time.perf_counter() - began
        process.communicate()
    return seconds


def _first_request(agent: Agent) -> bytes:
    to_answer(agent)
    return agent.model.last_request


def _fixed_bytes(request: bytes) -> int:
    body = json.loads(request)
    system = [message for message in body["messages"] if message["role"] == "system"]
    return sum(len(msgspec.json.encode(part)) for part in (*system, body["tools"]))
