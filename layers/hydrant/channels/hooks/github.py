"""Reads a delivery in GitHub's form, and leaves out what is of no use to a model."""

import json
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

_FORM = "payload="


class Delivery(NamedTuple):
    event: str  # empty if the sender is not GitHub, and only signs as it does
    action: str
    text: str

    def is_among(self, events: Collection[str]) -> bool:
        return self.event in events or f"{self.event}.{self.action}" in events


def read(headers: Mapping[str, str], body: str) -> Delivery:
    if body.startswith(_FORM) and "x-www-form-urlencoded" in headers.get("content-type", ""):
        body = unquote_plus(body.removeprefix(_FORM))
    if not (event := headers.get("x-github-event", "")[:64]):
        return Delivery("", "", body)
    try:
        payload = json.loads(body, object_hook=_pruned)
        body = json.dumps(payload, ensure_ascii=False, separators=(",", ":"))
    except (ValueError, RecursionError):
        payload = None
    action = payload.get("action", "") if isinstance(payload, dict) else ""
    return Delivery(event, str(action), f"GitHub event: {event}\n{body}")


def _pruned(fields: dict[str, Any]) -> dict[str, Any]:
    """Most of a payload is links into GitHub's API."""
    return {
        name: value
        for name, value in fields.items()
        if name not in ("node_id", "gravatar_id", "avatar_url", "_links")
        and not (name.endswith("_url") and str(value).startswith("https://api.github.com/"))
    }
