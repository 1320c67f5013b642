"""Finds the settings that hold secrets by the schema's types, so that one added later cannot be forgotten."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from msgspec import Struct, inspect
from msgspec.structs import replace

Path = tuple[str, ...]


def is_secret_header(name: str, written: str) -> bool:
    """Most headers, such as `Accept`, hold ordinary words, which must not vanish from replies."""
    if re.fullmatch(r"(\w+ )?\$\{\w+\}", written):  # it names one of an MCP server's secrets
        return False
    hint = re.search(r"(?i)auth|key|token|secret|pass|cookie|credential|signature|jwt|bearer", name)
    return bool(hint) or written.startswith(("env:", "secret:"))


def map_secrets(value: Any, path: Path, change: Callable[[Path, str], str], secret: bool = False) -> Any:
    """A copy in which `change` has replaced each secret setting, given its path and what is written."""
    match value:
        case Struct():
            fields = {
                name: map_secrets(getattr(value, name), (*path, name), change, holds)
                for name, holds in _fields(type(value)).items()
            }
            return replace(value, **fields)
        case dict():
            return {key: map_secrets(entry, (*path, key), change, secret) for key, entry in value.items()}
        case tuple() | list():
            return type(value)(
                map_secrets(entry, (*path, str(i)), change, secret) for i, entry in enumerate(value)
            )
        case str() if secret and (path[-2] != "headers" or is_secret_header(path[-1], value)):
            return change(path, value)
    return value


@cache
def _fields(section: type) -> dict[str, bool]:
    described = inspect.type_info(section)
    assert isinstance(described, inspect.StructType)
    return {field.name: _holds_secrets(field.type) for field in described.fields}


def _holds_secrets(kind: inspect.Type) -> bool:
    match kind:
        case inspect.Metadata():
            return bool(kind.extra and kind.extra.get("secret")) or _holds_secrets(kind.type)
        case inspect.UnionType():
            return any(map(_holds_secrets, kind.types))
        case inspect.DictType():
            return _holds_secrets(kind.value_type)
        case inspect.CollectionType():
            return _holds_secrets(kind.item_type)
    return False
