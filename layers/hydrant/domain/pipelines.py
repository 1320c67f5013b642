"""A pipeline's graph: what makes one valid, and which of its steps may start."""

import graphlib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

from hydrant.domain.errors import HydrantError
from hydrant.domain.records import Record, encode

MAX_STEPS = 100
MAX_INPUTS = 20
MAX_TASK_CHARACTERS = 50_000
MAX_INSERTIONS = 200  # in one task
MAX_BYTES = 200_000  # so that a graph fits in one row

_NAME = r"\w[\w-]{0,63}"
# Other double braces, such as those of JSON or `{{ a | b }}`, are plain text.
_PLACEHOLDER = re.compile(rf"(?P<escape>\\)?\{{\{{ ?(?P<name>{_NAME})(?P<field>\.\w{{1,64}})? ?\}}\}}")

StepState = Literal["waiting", "running", "done", "failed", "timed out", "cancelled", "skipped"]
UNDER_WAY: tuple[StepState, ...] = ("waiting", "running")


class Step(Record, frozen=True, forbid_unknown_fields=True):
    name: str
    task: str
    depends_on: tuple[str, ...] | None = None
    role: str | None = None
    model: str | None = None


class Graph:
    def __init__(self, steps: Sequence[Step], inputs: Collection[str] = ()) -> None:
        """Raises `HydrantError` unless every step could run."""
        _check_size(steps, inputs)
        _check_names([*(step.name for step in steps), *inputs])
        self.steps = {step.name: step for step in steps}
        self.needs = {step.name: self._needs(step, inputs) for step in steps}
        try:
            self._order = list(graphlib.TopologicalSorter(self.needs).static_order())
        except graphlib.CycleError as error:
            cycle = " needs ".join(reversed(error.args[1]))
            raise HydrantError(f"The steps form a cycle: {cycle}.") from None

    def states(self, started: Mapping[str, StepState], cancelled: bool = False) -> dict[str, StepState]:
        """Every step's state, from the states of those that were started."""
        known = dict(started)
        for name in (name for name in self._order if name not in started):
            doomed = any(known[need] not in (*UNDER_WAY, "done") for need in self.needs[name])
            known[name] = "skipped" if doomed or cancelled else "waiting"
        return {name: known[name] for name in self.steps}

    def ready(self, states: Mapping[str, StepState], width: int) -> list[str]:
        """The steps to start now. Where not all fit, those with the longest chain behind them go first."""
        chain = dict.fromkeys(self.steps, 0)
        for name in reversed(self._order):
            for need in self.needs[name]:
                chain[need] = max(chain[need], chain[name] + 1)
        free = [
            name
            for name, needs in self.needs.items()
            if states[name] == "waiting" and all(states[need] == "done" for need in needs)
        ]
        room = width - Counter(states.values())["running"]
        return sorted(free, key=lambda name: -chain[name])[: max(room, 0)]

    def _needs(self, step: Step, inputs: Collection[str]) -> tuple[str, ...]:
        known = f"The steps: {', '.join(self.steps)}." + (
            f" The inputs: {', '.join(inputs)}." if inputs else ""
        )
        if not step.task.strip():
            raise HydrantError(f"Step {step.name} has no task.")
        if len(step.task) > MAX_TASK_CHARACTERS or len(names_in(step.task)) > MAX_INSERTIONS:
            limits = f"{MAX_TASK_CHARACTERS:,} characters and {MAX_INSERTIONS} insertions"
            raise HydrantError(f"The task of step {step.name} is too long. The limits are {limits}.")
        for name in step.depends_on or ():
            if name not in self.steps:
                raise HydrantError(f"Step {step.name} depends on the unknown step {name[:80]!r}. {known}")
        for found in _PLACEHOLDER.finditer(step.task):
            name, is_known = found["name"], found["name"] in self.steps or found["name"] in inputs
            literal = f"To keep the braces as text, write \\{found[0]}."
            if not found["escape"] and found["field"] and is_known:
                raise HydrantError(f"Step {step.name} uses {found[0]}. Write {{{{{name}}}}}. {literal}")
            if not found["escape"] and not found["field"] and not is_known:
                raise HydrantError(f"Step {step.name} uses the unknown name {found[0]}. {known} {literal}")
        used = (name for name in names_in(step.task) if name in self.steps)
        return tuple(dict.fromkeys((*(step.depends_on or ()), *used)))


def names_in(task: str) -> list[str]:
    """One for each place where something is inserted."""
    return [
        found["name"] for found in _PLACEHOLDER.finditer(task) if not found["escape"] and not found["field"]
    ]


def filled(task: str, values: Mapping[str, str]) -> str:
    """In one pass, so that braces in a value stay as they are."""

    def value(found: re.Match[str]) -> str:
        return found[0].removeprefix("\\") if found["escape"] or found["field"] else values[found["name"]]

    return _PLACEHOLDER.sub(value, task)


def _check_size(steps: Sequence[Step], inputs: Collection[str]) -> None:
    if not 0 < len(steps) <= MAX_STEPS:
        raise HydrantError(f"A pipeline has 1 to {MAX_STEPS} steps, and this one has {len(steps):,}.")
    if len(inputs) > MAX_INPUTS:
        raise HydrantError(f"A pipeline has at most {MAX_INPUTS} inputs, and this one has {len(inputs):,}.")
    if (size := len(encode(steps))) > MAX_BYTES:
        raise HydrantError(
            f"The steps take {size:,} bytes; the limit is {MAX_BYTES:,}. Put long text into workspace files."
        )


def _check_names(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if not re.fullmatch(_NAME, name):
            raise HydrantError(
                f"{name[:80]!r} cannot name a step or an input. Use up to 64 letters, digits, '_' and '-'."
            )
        if count > 1:
            raise HydrantError(f"Duplicate name {name}: each step and each input needs its own.")
