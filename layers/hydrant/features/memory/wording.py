"""How memories read, for a model and for a person."""

from datetime import datetime
from zoneinfo import ZoneInfo

from hydrant.agent.prompt import inert
from hydrant.memories.store import TURN, Memory, Stored

_WHOSE = {"person": "private", "room": "this chat", "agent": "everyone"}


def line(memory: Memory, zone: ZoneInfo) -> str:
    passage = memory.passage
    when, text = datetime.fromtimestamp(passage.at, zone), " ".join(passage.text.split())
    if passage.kind == TURN:
        return inert(f"[{passage.id}] {when:%a %Y-%m-%d %H:%M}, {passage.speaker}: {text}")
    kind = [] if passage.kind in ("note", "value", "fact") else [passage.kind]
    by = [f"from {_author(memory)}"] if memory.scope.circle == "room" else []
    notes = ", ".join([*kind, _WHOSE[memory.scope.circle], *by, f"{when:%Y-%m-%d}"])
    return inert(f"[{passage.id}] {text} ({notes})")


def confirmed(memory: Memory) -> str:
    return f"Remembered as [{memory.passage.id}] ({_WHOSE[memory.scope.circle]})."


def stored(outcome: Stored) -> str:
    return confirmed(outcome.memory) + (" It replaces an older one." if outcome.replaced else "")


def entry(memory: Memory, zone: ZoneInfo, most: int | None = None, whose: str = "") -> str:
    passage = memory.passage
    text = " ".join(passage.text.split())
    text = text if most is None or len(text) <= most else f"{text[:most]}…"
    details = [passage.id, passage.kind, whose or _WHOSE[memory.scope.circle]]
    details += [f"{datetime.fromtimestamp(passage.at, zone):%Y-%m-%d}", _author(memory)]
    details += [f"by {via}"] if (via := passage.meta.get("via")) else []
    details += ["after outside content"] if memory.marked else []
    return f"{text}\n   {' · '.join(details)}"


def _author(memory: Memory) -> str:
    return memory.passage.speaker or memory.passage.meta.get("by", "")
