"""The Agent Skills format: a SKILL.md that starts with a name and a description between two `---` lines."""

import re
from typing import NamedTuple

from hydrant.domain.errors import HydrantError

FILE_NAME = "SKILL.md"
MAX_BYTES = 200_000
_DESCRIPTION_CHARACTERS = 1024
_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,63}")
_FRONT = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


class Document(NamedTuple):
    name: str
    description: str
    front: str
    body: str


def parse(data: bytes, folder: str) -> Document:
    """Other keys are left to the file, which is copied as it is. The name defaults to the folder's."""
    if len(data) > MAX_BYTES:
        raise HydrantError(f"{FILE_NAME} is larger than {MAX_BYTES:,} bytes.")
    try:
        text = "\n".join(data.decode("utf-8-sig").splitlines())
    except UnicodeDecodeError:
        raise HydrantError(f"{FILE_NAME} is not UTF-8 text.") from None
    if not (front := _FRONT.match(text)):
        raise HydrantError(f"{FILE_NAME} must start with its name and description between two `---` lines.")
    name = as_name(_value(front[1], "name") or folder)
    if not _NAME.fullmatch(name):
        raise HydrantError(f"The name {name[:80]!r} is not up to 64 letters, digits, '-', '_' and '.'.")
    if not (description := _value(front[1], "description")):
        raise HydrantError(f"{FILE_NAME} has no description, so nothing could find it.")
    return Document(name, description[:_DESCRIPTION_CHARACTERS], front[1], text[front.end() :].strip())


def required(document: Document) -> list[str]:
    """The skills whose files this one uses: `metadata: {requires: NAME NAME}`."""
    metadata = _yaml(_written(document.front, "metadata"))
    names = metadata.get("requires") if isinstance(metadata, dict) else None
    return names.split() if isinstance(names, str) else []


def as_name(written: str) -> str:
    return "-".join(written.lower().split())


def _value(front: str, key: str) -> str:
    """An unquoted value is taken as written: many published skills have a colon there, which YAML refuses."""
    written = _written(front, key)
    quoted = written.lstrip().startswith(('"', "'", "|", ">"))
    value = _yaml(written) if quoted else re.sub(r"(?m)[ \t]#( .*|$)", "", written)
    if not isinstance(value, str):
        raise HydrantError(f"The {key} is not valid YAML. Check its quotes and indentation.")
    return " ".join(value.split())


def _written(front: str, key: str) -> str:
    found = re.search(rf"(?im)^{key} *:(.*(?:\n(?:[ \t].*|$))*)", front)
    return found[1] if found else ""


def _yaml(written: str) -> object:
    import yaml

    try:
        return yaml.load(f"value: {written}", yaml.BaseLoader)["value"]
    except (yaml.YAMLError, RecursionError):
        return None
