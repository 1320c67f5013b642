"""Notices a model that goes round in circles."""

from collections.abc import Sequence

from hydrant.agent.turn import Step

_LONGEST_CYCLE = 3
_STEPS_COMPARED = 18


def repeats(steps: Sequence[Step]) -> int:
    """How often in a row the newest step, or a short cycle of steps, had the same calls and results."""
    made = [
        [(call.call.name, call.call.arguments, call.result and call.result.content) for call in step.calls]
        for step in reversed(steps[-_STEPS_COMPARED:])
    ]
    most = 0
    for size in range(1, min(_LONGEST_CYCLE, len(made)) + 1):
        count = 1
        while made[count * size : (count + 1) * size] == made[:size]:
            count += 1
        most = max(most, count)
    return most if made and made[0] else 0
