"""How long an uneven pipeline takes in `hydrant serve`, beside its critical path."""

import re
import statistics
import time
from collections.abc import Iterator

from benchmarks.agents import Agent, Hydrant
from benchmarks.report import Row
from tests.support.model_script import Request
from tests.support.model_server import ModelServer
from tests.support.served import Served

_RUNS = 3
# Each step's seconds in the model, and what it needs. In waves this would take 7.5 s.
_GRAPH: dict[str, tuple[float, tuple[str, ...]]] = {
    "slow": (3, ()),
    "quick": (0.5, ()),
    "aside": (1, ()),
    "second": (1, ("quick",)),
    "branch": (2.5, ("quick",)),
    "third": (1, ("second", "aside")),
    "fourth": (1, ("third",)),
    "last": (1, ("slow", "branch", "fourth")),
}


def _script(request: Request) -> str:
    [seconds] = re.findall(r"Take ([\d.]+) s", request.last_user)
    time.sleep(float(seconds))
    return "Done."


def _ends_at(name: str) -> float:
    seconds, needs = _GRAPH[name]
    return seconds + max(map(_ends_at, needs), default=0)


def measure(ours: Hydrant, peer: Agent | None) -> Iterator[Row]:
    """From sending the command to having the answer. The first run loads the model's SDK, and is left out."""
    steps = [
        {"name": name, "task": f"Take {seconds} s. " + " ".join(f"{{{{{need}}}}}" for need in needs)}
        for name, (seconds, needs) in _GRAPH.items()
    ]
    times = []
    with ModelServer(_script) as model:
        agents = {"main": {"pipelines": {"uneven": {"steps": steps}}}}
        config = {"models": {"main": model.config()}, "agents": agents}
        with Served(ours.home.with_name("served"), config) as served:
            for _ in range(_RUNS + 1):
                began = time.perf_counter()
                answer = served.say("/pipelines run uneven")["reply"]
                times.append(time.perf_counter() - began)
                if f"{len(steps)} of {len(steps)} steps done" not in answer:
                    raise RuntimeError(f"The pipeline failed: {answer}")
    values = [1000 * statistics.median(times[1:]), 1000 * max(map(_ends_at, _GRAPH))]
    yield Row("An uneven pipeline of 8 steps", "ms", values, beside="critical path", most_ratio=1.1)
