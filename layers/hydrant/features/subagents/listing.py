"""The tree of tasks as text."""

from collections import Counter
from collections.abc import Iterator, Sequence

from hydrant.agent.spending import dollars
from hydrant.sessions.tasks import rows
from hydrant.sessions.tasks.rows import Task


def summary(tasks: Sequence[Task]) -> str:
    """Such as `2 running, 5 done`. A node with steps counts through them."""
    groups = {task.under for task in tasks}
    counts = Counter(task.state for task in tasks if task.key or task.id not in groups)
    return ", ".join(f"{counts[state]} {state}" for state in rows.STATES if counts[state])


def lines(tasks: Sequence[Task], most: int, *, details: bool) -> list[str]:
    """Where not all fit, what is under way or went wrong is kept, with all that is above it."""
    by_id = {task.id: task for task in tasks}
    rank = {"running": 0, "failed": 1, "timed out": 1, "queued": 2, "waiting": 2}
    shown: set[str] = set()
    for task in sorted(tasks, key=lambda task: (rank.get(task.state, 3), -task.ended)):
        link: Task | None = task if len(shown) < most else None
        while link and link.id not in shown:
            shown.add(link.id)
            link = by_id.get(link.under)
    kept = [task for task in tasks if task.id in shown]
    found = [
        "  " * depth + _line(task, [task, *rows.below(tasks, task.id)] if details else [])
        for top in kept
        if top.under not in by_id
        for depth, task in _walk(kept, top, 0)
    ]
    return found + ([f"… and {len(tasks) - len(kept)} more"] if len(kept) < len(tasks) else [])


def cost(tasks: Sequence[Task]) -> str:
    micros, tokens = sum(task.micros for task in tasks), sum(task.unpriced_tokens for task in tasks)
    amounts = [dollars(micros)] * bool(micros) + [f"{tokens:,} tokens"] * bool(tokens)
    return " and ".join(amounts)


def _walk(tasks: Sequence[Task], top: Task, depth: int) -> Iterator[tuple[int, Task]]:
    yield depth, top
    for task in (task for task in tasks if task.under == top.id):
        yield from _walk(tasks, task, depth + 1)


def _line(task: Task, branch: Sequence[Task]) -> str:
    """With its `branch` it has the details, and the cost is that of all of it."""
    facts = [task.state, *([_time(task), cost(branch), task.role, task.model] if branch else [])]
    note = f": {task.note}" if task.note and not task.over else ""
    return f"{task.short if branch else '•'} {task.label} ({', '.join(filter(None, facts))}){note}"


def _time(task: Task) -> str:
    if not task.started:
        return ""
    minutes, seconds = divmod(max((task.ended or rows.now()) - task.started, 0) // 1000, 60)
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
