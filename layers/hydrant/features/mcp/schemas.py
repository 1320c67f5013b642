"""Makes what a server lists as a tool's input into JSON Schema 2020-12 for an object."""

from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import ValidationError
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from hydrant.domain.records import encode

MAX_BYTES = 24_000
_DEEPEST = 40
_ROUNDS = 5
_TYPES = {name: name for name in ("object", "array", "string", "integer", "number", "boolean", "null")}
_TYPES |= {"dict": "object", "list": "array", "str": "string", "int": "integer", "float": "number"}
_TYPES |= {"bool": "boolean"}
_ONE = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
_MANY = ("anyOf", "oneOf", "allOf", "prefixItems")
_NAMED = ("properties", "$defs", "definitions", "patternProperties")

Json = dict[str, Any]


class Beyond(ValueError):
    """The message completes "its schema …"."""


def normalised(given: Any) -> Json:
    """A rule that makes no sense is left out, as the server checks its input too. Raises `Beyond`."""
    given = {} if given is None else given
    if not isinstance(given, dict):
        raise Beyond("is not an object")
    if len(encode(given)) > MAX_BYTES:
        raise Beyond(f"is larger than {MAX_BYTES:,} bytes")
    schema: Json = _mended(given, 0)
    kinds = schema.get("type", "object")
    if "object" not in (kinds if isinstance(kinds, list) else [kinds]):
        raise Beyond("does not describe named arguments")
    meta = Draft202012Validator(Draft202012Validator.META_SCHEMA)
    for _ in range(_ROUNDS):
        if not (errors := list(meta.iter_errors(schema))):
            break
        for error in errors:
            _leave_out(schema, error)
    else:
        raise Beyond("is not JSON Schema")
    _drop_dead_references(schema, Registry().resolver_with_root(DRAFT202012.create_resource(schema)))
    # A choice at the top stays for the check. Its names are listed too, for the model and for repairs.
    choices = (each for key in _MANY[:3] for each in schema.get(key, ()) if isinstance(each, dict))
    listed: Json = {name: {} for each in choices for name in each.get("properties", ())}
    listed = {} if schema.get("additionalProperties", True) is not True else listed
    return {**schema, "type": "object", "properties": listed | schema.get("properties", {})}


def _mended(part: Any, depth: int) -> Any:
    """The usual slips, and the spellings of older drafts."""
    if depth > _DEEPEST:
        raise Beyond("is nested too deeply")
    if not isinstance(part, dict):
        if isinstance(part, str) and part.lower() in _TYPES:
            return {"type": _TYPES[part.lower()]}
        return False if part is False else {}
    part = {key: value for key, value in part.items() if key not in ("$schema", "$id")}
    if isinstance(part.get("items"), list):
        part["prefixItems"] = part.pop("items")
    if isinstance(kind := part.get("type"), str):
        part["type"] = _TYPES.get(kind.lower(), kind)
        if part.pop("nullable", False) is True:
            part["type"] = [part["type"], "null"]
    for bound, strict in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if part.get(strict) is True and bound in part:
            part[strict] = part.pop(bound)
    if isinstance(properties := part.get("properties"), dict) and "required" not in part:
        marked = [
            name
            for name, each in properties.items()
            if isinstance(each, dict) and each.get("required") is True
        ]
        part |= {"required": marked} if marked else {}
    for key, value in part.items():
        if key in _ONE:
            part[key] = value if value is True else _mended(value, depth + 1)
        elif key in _MANY and isinstance(value, list):
            part[key] = [_mended(each, depth + 1) for each in value]
        elif key in _NAMED and isinstance(value, dict):
            part[key] = {name: _mended(each, depth + 1) or {} for name, each in value.items()}
    return part


def _leave_out(schema: Json, error: ValidationError) -> None:
    """The innermost keyword on the way to the fault."""
    holder, keyword = schema, None
    part: Any = schema
    for step in error.absolute_path:
        if isinstance(part, dict):
            if step not in part:  # an earlier error has taken it
                return
            holder, keyword = part, step
        part = part[step]
    holder.pop(keyword, None)  # type: ignore[arg-type]


def _drop_dead_references(part: Any, resolver: Any, depth: int = 0) -> None:
    if depth > 2 * _DEEPEST:
        raise Beyond("is nested too deeply")
    if isinstance(part, dict) and isinstance(part.get("$ref"), str):
        try:
            is_alive = isinstance(resolver.lookup(part["$ref"]).contents, dict | bool)
        except (Unresolvable, ValueError, TypeError):
            is_alive = False
        if not is_alive:
            del part["$ref"]
    for inner in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        _drop_dead_references(inner, resolver, depth + 1)
