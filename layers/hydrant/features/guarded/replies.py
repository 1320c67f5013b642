"""Reads what each role wrote. It may be fenced, or stand among thoughts and chatter."""

import re
from dataclasses import dataclass
from typing import Any, get_args

from hydrant.agent import repair
from hydrant.domain import loose_json
from hydrant.domain.decisions import Judgement
from hydrant.domain.errors import HydrantError
from hydrant.domain.records import encode
from hydrant.domain.transcript import ModelReply, ToolCall

THINKING = ("<think>", "<thinking>", "<reasoning>")
THOUGHT_ENDS = re.compile(r"</(?:think|thinking|reasoning)>")

_LINE_CHARACTERS = 400
_MOST_LINES = 10
_NO_TOOL = ("none", "null", "")
_NUMBERED = re.compile(r"^ *\d+[.)] +(.+)", re.MULTILINE)
_BARE = re.compile(r"\W*(?i:(?:verdict|mode)\W*)?([A-Z_]{4,})\b\W*(.*)", re.DOTALL)


class Unreadable(HydrantError):
    """Its text is for the model that wrote the reply."""


@dataclass(frozen=True)
class Plan:
    goal: str
    steps: list[tuple[str, str]]  # each with the tool that it names, if any. None means plain chat.


@dataclass(frozen=True)
class Opinion:
    verdict: Judgement
    reason: str
    advice: str
    facts: list[str]
    questions: list[str]
    added: list[tuple[str, str]]


def spoken(text: str) -> str:
    """Without thoughts. Some templates open the tag in the prompt, so that only its end is in the reply."""
    text = text.strip()
    end = THOUGHT_ENDS.search(text)
    if text.startswith(THINKING):
        return text[end.end() :].strip() if end else ""
    # Elsewhere than at a line's start it is more likely quoted, as in a file that is being written.
    closes = end and text[: end.start()][-1:] in "\n" and not text.startswith(("{", "```"))
    return text[end.end() :].strip() if end and closes else text


def plan(reply: ModelReply) -> Plan:
    text = _whole(reply)
    if found := _one(text, ("mode", "steps", "plan")):
        steps = _steps(found.get("steps") or found.get("plan"))
        if steps or _line(found.get("mode")).lower() == "chat":
            return Plan(_line(found.get("goal")), steps)
    elif (bare := _BARE.match(text)) and bare[1] == "CHAT":
        return Plan("", [])
    elif bare and bare[1] == "PLAN" and (steps := _steps(_NUMBERED.findall(text))):
        return Plan("", steps)
    raise Unreadable('It must be {"mode": "chat"}, or a plan with at least one step.')


def call(reply: ModelReply) -> ToolCall | str:
    """Or the reason for making none."""
    text = _whole(reply)
    # A server may take the call out of the text, though it was offered no tools.
    calls: list[ToolCall | str] = list(reply.message.calls)
    for found in () if calls else _objects(text):
        name, given = repair.opened(found) or (None, None)
        if found.get("tool", "-") is None or (name is not None and name.lower() in _NO_TOOL):
            calls.append(_line(found.get("reason")) or "No reason was given.")
        elif name is not None:
            if not isinstance(given, dict):
                raise Unreadable('"arguments" must be a JSON object.')
            calls.append(ToolCall("", name, encode(given).decode()))
    if len(set(calls)) != 1:
        raise Unreadable(f'It held {len(calls)} calls. Write exactly one: {{"tool": …, "arguments": {{…}}}}')
    return calls[0]


def opinion(reply: ModelReply) -> Opinion:
    text = _whole(reply)
    found = _one(text, ("verdict", "decision"))
    if not found and (bare := _BARE.match(text)):
        found = {"verdict": bare[1], "reason": bare[2]}
    written = _line(found.get("verdict") or found.get("decision"))
    for verdict in get_args(Judgement):
        if repair.respelled(written, [verdict]):
            return Opinion(
                verdict,
                _line(found.get("reason")),
                _line(found.get("next")),
                _lines(found.get("facts")),
                _lines(found.get("questions") or found.get("question")),
                _steps(found.get("add")),
            )
    raise Unreadable(f'"verdict" must be one of {", ".join(get_args(Judgement))}.')


def _whole(reply: ModelReply) -> str:
    if reply.stop != "done":
        raise Unreadable("The output limit cut it off. Be brief, and do long work in smaller pieces.")
    return spoken(reply.message.text)


def _objects(text: str) -> list[dict[str, Any]]:
    try:
        return list(loose_json.objects_in(text))
    except ValueError as error:
        raise Unreadable(f"Its JSON is broken: {error}.") from None


def _one(text: str, keys: tuple[str, ...]) -> dict[str, Any]:
    lowered = ({key.lower(): value for key, value in each.items()} for each in _objects(text))
    found = [each for each in lowered if not each.keys().isdisjoint(keys)]
    if any(each != found[0] for each in found):
        raise Unreadable("It held several JSON objects. Write exactly one.")
    return found[0] if found else {}


def _steps(value: Any) -> list[tuple[str, str]]:
    steps = []
    for each in _listed(value):
        fields = dict(each) if isinstance(each, dict) else {"step": each}
        tool = _line(fields.pop("tool", ""))
        # Models number their steps, and name the field as they like.
        words = (_line(part) for part in fields.values() if not isinstance(part, int))
        if text := _line(" ".join(words)) or tool:
            steps.append((text, tool))
    return steps


def _lines(value: Any) -> list[str]:
    return list(filter(None, map(_line, _listed(value)[:_MOST_LINES])))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _line(value: Any) -> str:
    text = value if isinstance(value, str) else "" if value is None else encode(value).decode()
    text = " ".join(text.split())
    return text if len(text) <= _LINE_CHARACTERS else f"{text[:_LINE_CHARACTERS]}…"
