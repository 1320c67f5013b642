"""Mends the slips in a call that leave no doubt about what was meant. No argument is dropped or made up."""

import contextlib
import re
from collections.abc import Collection, Iterable
from typing import Any

from hydrant.domain import loose_json

Json = dict[str, Any]

_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "params", "input", "tool_input", "action_input")
_REMARKS = ("reason", "reasoning", "thought", "explanation")
# Only ever taken for a required parameter that is missing.
_SYNONYMS = {
    "command": ("cmd",),
    "path": ("file", "filename", "filepath"),
    "content": ("text",),
    "text": ("content",),
    "query": ("q",),
    "url": ("uri", "link"),
}
_SHORTEST_TYPO = 5
_AROUND_NAME = re.compile(r"\A(?:functions?|tools?|default_api)[.:]|<\|.*|\(\)\Z", re.DOTALL)


def bare_name(written: str) -> str:
    """Without what some chat templates leave around a tool's name."""
    return _AROUND_NAME.sub("", written.strip())


def respelled(written: str, names: Iterable[str]) -> list[str]:
    """The names that differ only in case and punctuation."""
    return [name for name in names if _letters(name) == _letters(written)]


def mistyped(written: str, names: Iterable[str]) -> list[str]:
    """The names that are one letter, or one swap of neighbours, away."""
    letters = _letters(written)
    return [name for name in names if len(name) >= _SHORTEST_TYPO and _one_slip(letters, _letters(name))]


def opened(envelope: Json) -> tuple[str, Any] | None:
    """The name and arguments in an object that describes a call, in any of the shapes that models know."""
    for key in ("function", "function_call", "tool_call", "tool_calls"):
        inner = envelope.get(key)
        inner = inner[0] if isinstance(inner, list) and len(inner) == 1 else inner
        if isinstance(inner, dict) and envelope.keys() <= {key, "id", "type"}:
            return opened(inner)
    named = [key for key in _NAME_KEYS if isinstance(envelope.get(key), str)]
    if not named:
        return None
    # Beside `tool`, a `name` is an argument.
    naming = "tool" if "tool" in named else named[0]
    rest = {key: value for key, value in envelope.items() if key != naming}
    holder = next((key for key in _ARGUMENT_KEYS if key in rest), None)
    if not holder:
        return envelope[naming], rest
    given = rest.pop(holder)
    rest = {key: value for key, value in rest.items() if not _is_remark(key, value)}
    given = {} if given in (None, "") else unquoted(given)
    # What else stands beside the arguments may be one of them, so it is the tool's to refuse.
    if rest and (not isinstance(given, dict) or rest.keys() & given.keys()):
        return None
    return envelope[naming], given | rest if rest else given


def unquoted(value: Any) -> Any:
    """An object or a list that was sent as a string."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return loose_json.value_of(value)
    return value


def fitted(tool: str, given: Any, schema: Json, notes: list[str]) -> Any:
    """The arguments as the schema wants them, as far as that is certain. Each change is added to `notes`."""
    known = schema.get("properties", {})
    while isinstance(given, dict) and given.keys() - known.keys():
        key = next(iter(given))
        if len(given) == 1 and key in (tool, *_ARGUMENT_KEYS) and isinstance(unquoted(given[key]), dict):
            given = unquoted(given[key])
        elif (inner := opened(given)) and respelled(inner[0], [tool]):
            given = inner[1]
        else:
            break
        notes.append("unwrapped the arguments")
    return _Fitting(schema.get("$defs", {}), notes).value("arguments", given, schema)


class _Fitting:
    def __init__(self, definitions: Json, notes: list[str]) -> None:
        self._definitions = definitions
        self._notes = notes

    def value(self, name: str, given: Any, schema: Any) -> Any:
        schema = self._plain(schema)
        typed = _typed(given, schema)
        if typed is not given:
            self._notes.append(f"read {name} as {schema.get('type', 'a choice')}")
        if isinstance(typed, dict) and "properties" in schema:
            return self._object(typed, schema)
        if isinstance(typed, list):
            return [self.value(name, each, schema.get("items")) for each in typed]
        return typed

    def _object(self, given: Json, schema: Json) -> Json:
        known, required = schema["properties"], schema.get("required", ())
        mended: Json = {}
        for key, value in given.items():
            meant = _parameter(key, known.keys() - given.keys() - mended.keys(), required)
            if (name := key if key in known else meant) != key:
                self._notes.append(f"read {key[:40]} as {name}")
            if value is None and name in known and name not in required and not _takes_null(known[name]):
                self._notes.append(f"left {name} at its default")
            else:
                mended[name] = self.value(name, value, known.get(name))
        return mended

    def _plain(self, schema: Any) -> Json:
        """Without references and the choice of null. Empty where several types would do."""
        if not isinstance(schema, dict):
            return {}
        if "anyOf" in schema:
            choices = [each for each in schema["anyOf"] if each != {"type": "null"}]
            return self._plain(choices[0]) if len(choices) == 1 else {}
        return self._definitions.get(schema["$ref"].rpartition("/")[2], {}) if "$ref" in schema else schema


def _parameter(written: str, free: Collection[str], required: Collection[str]) -> str:
    missing = [name for name in free if name in required]
    synonyms = [name for name in missing if _letters(written) in _SYNONYMS.get(name, ())]
    meant = respelled(written, free) or synonyms or mistyped(written, missing)
    return meant[0] if len(meant) == 1 else written


def _typed(given: Any, schema: Json) -> Any:
    """Numbers and truth values in quotes need no help, as every tool reads them."""
    match schema.get("type"), given:
        case "object", str():
            return unquoted(given)
        case "array", str() if given.lstrip().startswith("["):
            return unquoted(given)
        # "a, b" may be one item or two.
        case "array", str() if re.fullmatch(r"[^\s,;]+", given):
            return [given]
        case "array", dict() if given:
            return [given]
        # Not a fraction, as 1.10 has lost a digit by now.
        case "string", int() if not isinstance(given, bool):
            return str(given)
        case _, str() if given not in (choices := schema.get("enum", [given])):
            alike = [each for each in choices if isinstance(each, str) and each.lower() == given.lower()]
            return alike[0] if len(alike) == 1 else given
    return given


def _takes_null(schema: Any) -> bool:
    """There it is a value of its own, which may clear what the default would leave alone."""
    if not isinstance(schema, dict):
        return True
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return any(map(_takes_null, choices))
    if "type" in schema:
        return "null" in schema["type"]
    return "$ref" not in schema and None in schema.get("enum", [None])


def _is_remark(key: str, value: Any) -> bool:
    return key in _REMARKS or (key, value) == ("type", "function")


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _one_slip(a: str, b: str) -> bool:
    at = next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    a, b = a[at:], b[at:]
    return a[1:] == b[1:] or a[1:] == b or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])
