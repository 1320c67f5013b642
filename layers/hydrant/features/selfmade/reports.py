"""What the sandbox answers. The code that it ran could have written any of it, so all of it is checked."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from hydrant.domain.errors import ToolError
from hydrant.domain.records import Record, encode
from hydrant.domain.redaction import holds_secret
from hydrant.domain.transcript import ToolSpec

MAX_DESCRIPTION = 1500
MAX_SCHEMA_BYTES = 12_000
_DEEPEST = 24

_Count = Annotated[int, Meta(ge=0, le=10_000)]
_Kind = Literal["object", "array", "string", "integer", "number", "boolean", "null"]


class Answer(Record, frozen=True):
    error: str = ""
    # Of a trial.
    description: str = ""
    parameters: str = ""
    passed: _Count = 0
    # Of a call.
    text: str = ""
    images: tuple[bytes, ...] = ()


class Tried(Record, frozen=True):
    spec: ToolSpec
    passed: int


class _Schema(Record, frozen=True, rename="camel", forbid_unknown_fields=True):
    """All that a signature can give: no references, and no patterns."""

    type: _Kind = "object"
    description: str = ""
    format: Literal["date", "date-time"] = "date"
    default: Any = None
    enum: tuple[str | int | float | bool | None, ...] = ()
    any_of: "tuple[_Schema, ...]" = ()
    items: "_Schema | bool" = True
    prefix_items: "tuple[_Schema, ...]" = ()
    min_items: _Count = 0
    max_items: _Count = 0
    properties: "dict[str, _Schema]" = msgspec.field(default_factory=dict)
    required: tuple[str, ...] = ()
    additional_properties: "_Schema | bool" = True


def tried(name: str, answer: Answer) -> Tried:
    description = " ".join(answer.description.split())
    if len(description) > MAX_DESCRIPTION or len(answer.parameters.encode()) > MAX_SCHEMA_BYTES:
        raise ToolError(
            f"A description has at most {MAX_DESCRIPTION:,} characters, and the parameters' schema "
            f"{MAX_SCHEMA_BYTES:,} bytes. Shorten the docstring, or take fewer parameters."
        )
    try:
        schema = msgspec.json.decode(answer.parameters, type=dict[str, Any])
        top = msgspec.convert(schema, _Schema) if _within(schema, _DEEPEST) else None
    except (msgspec.DecodeError, RecursionError):
        top = None
    is_signature = top and schema.get("type") == "object" and "properties" in schema and not top.any_of
    if not (top and is_signature and description and top.properties.keys() >= set(top.required)):
        raise ToolError("What the sandbox reported is not the description of a function.")
    spec = ToolSpec(name, description, encode(schema).decode())
    if holds_secret(spec.description) or holds_secret(spec.parameters):
        raise ToolError("The description or a default holds the value of a secret. Take it out.")
    return Tried(spec, answer.passed)


def _within(part: object, depth: int) -> bool:
    inside = part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
    return depth > 0 and all(_within(each, depth - 1) for each in inside)
