"""Sub-agents that each answer with a megabyte, joined in `hydrant serve`."""

import re
import time
from collections.abc import Iterator

from benchmarks.agents import Agent, Hydrant
from benchmarks.report import Row
from tests.support.model_script import Request
from tests.support.model_server import Calls, ModelServer
from tests.support.served import Served

_CHILDREN = 100
_FEW = 25
_BYTES = 1_000_000


def _answer(number: int) -> str:
    line = f"This is a line in the answer of child {number}.\n"
    return (line * (_BYTES // len(line) + 1))[: _BYTES - 1] + "."


def _script(request: Request) -> str | Calls:
    if request.results:
        return "\n".join(request.results)
    [(order, number)] = re.findall(r"(Start|Answer) (\d+)", request.last_user)
    if order == "Answer":
        return _answer(int(number))
    return Calls(*(("spawn_agent", {"task": f"Answer {n}"}) for n in range(int(number))))


def _joined(served: Served, children: int) -> tuple[float, str]:
    """The milliseconds for each child, and all that the parent's model was shown."""
    began = time.perf_counter()
    seen = served.say(f"Start {children}", f"of-{children}")["reply"]
    return 1000 * (time.perf_counter() - began) / children, seen


def measure(ours: Hydrant, peer: Agent | None) -> Iterator[Row]:
    """An answer counts as lost unless the parent saw its start, and its id gives back every byte."""
    with ModelServer(_script) as model:
        budgets = dict.fromkeys(("turn", "person", "day", "month"), "10000M tokens")
        config = {"models": {"main": model.config()}, "budgets": budgets}
        with Served(ours.home.with_name("served"), config) as served:
            _joined(served, 1)  # loads the model's SDK
            few, _ = _joined(served, _FEW)
            many, seen = _joined(served, _CHILDREN)
            ids = re.findall(r'"task":"(\w+)"', seen)
            whole = sum(
                f"child {n}." in seen
                and served.say(f"/tasks show {task}", f"of-{_CHILDREN}")["reply"] == _answer(n)
                for n, task in enumerate(ids)
            )
    if whole < _CHILDREN:
        raise RuntimeError(f"{_CHILDREN - whole} of {_CHILDREN} answers were lost.")
    yield Row(f"Answers of 1 MB from {_CHILDREN} sub-agents that came back whole", "", [whole])
    yield Row("Their share of the parent's context", "characters", [len(seen)])
    yield Row("Time for each of them", "ms", [many, few], beside=f"of {_FEW}", most_ratio=1.5)
