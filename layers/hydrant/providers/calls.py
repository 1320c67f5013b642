"""Turns the tool calls that a model wrote into ones that are safe to store and to send back."""

import contextlib
import re
import secrets
from collections.abc import Sequence
from typing import Any

import msgspec

from hydrant.agent.repair import bare_name
from hydrant.domain import loose_json
from hydrant.domain.records import encode
from hydrant.domain.text import well_formed
from hydrant.domain.transcript import ToolCall

_SMALLER = "If they are long, do the work in smaller pieces, over several calls."
_CUT_OFF = f"This call did not run: the output limit cut off its arguments. {_SMALLER}"
_INVALID = f"This call did not run: its arguments were not a valid JSON object. {_SMALLER}"
_MISNAMED = "This call did not run: no tool has that name."

_object = msgspec.json.Decoder(dict[str, Any])


def checked_calls(written: Sequence[tuple[str, str, str]], cut_off: bool) -> tuple[ToolCall, ...]:
    """From each call's id, name and arguments. `cut_off` says that the output ended inside the last one.

    That one never runs, even if it parses: some servers close the JSON of a call that was cut off.
    """
    calls: dict[str, ToolCall] = {}
    for number, (given_id, name, arguments) in enumerate(written, 1):
        call_id = well_formed(given_id)
        if not call_id or call_id in calls:
            call_id = f"r{secrets.token_hex(4)}"
        name, arguments = bare_name(name), _as_object(well_formed(arguments).strip() or "{}")
        fault = _CUT_OFF if cut_off and number == len(written) else _fault(name, arguments)
        calls[call_id] = ToolCall(call_id, safe_name(name), "{}" if fault else arguments, fault)
    return tuple(calls.values())


def safe_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"


def _as_object(arguments: str) -> str:
    """Sound arguments stay as they were written. Empty if they cannot be mended."""
    with contextlib.suppress(msgspec.DecodeError, RecursionError):
        _object.decode(arguments)
        return arguments
    with contextlib.suppress(ValueError):
        if isinstance(mended := loose_json.value_of(arguments), dict):
            return encode(mended).decode()
    return ""


def _fault(name: str, arguments: str) -> str:
    if not arguments:
        return _INVALID
    return "" if name == safe_name(name) else _MISNAMED
