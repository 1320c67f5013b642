"""What the sections of hydrant.yaml are made of."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

PLUGINS = "plugins"  # the folder beside hydrant.yaml

# `env:NAME`, `secret:NAME` or the value itself. It stays as written until the moment of use.
Secret = Annotated[str, Meta(min_length=1, extra={"secret": True})]

# Kept as YAML, to be read by `reader.read_section` against a schema that is known only later.
Unread = Annotated[str, Meta(extra={"unread": True})]


def like(pattern: str, description: str) -> Meta:
    return Meta(pattern=f"^(?:{pattern})$", extra={"expected": description})


Name = Annotated[str, like(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", "up to 64 letters, digits, '_', '.' and '-'")]
Url = Annotated[str, like(r"https?://[^\s/]+\S*", "a URL that starts with http:// or https://")]
Person = Annotated[str, like(r"(?i:telegram|discord): ?\d+", "telegram:ID or discord:ID, with a numeric id")]
Header = Annotated[str, like(r"[A-Za-z0-9_-]{1,64}", "the name of an HTTP header")]
Variable = Annotated[str, like(r"[A-Za-z_][A-Za-z0-9_]{0,63}", "the name of an environment variable")]
Tier = Literal["primary", "fast", "daily"]
Positive = Annotated[int, Meta(gt=0)]
Dollars = Annotated[float, Meta(ge=0)]
_NUMBER = r"(\d{1,12}|\d{1,3}([,_ ]\d{3}){1,3})(\.\d+)?"
# A large bare number is refused, as it is more likely meant as tokens than as dollars.
Amount = Annotated[
    str,
    like(
        rf"(?ai:off|false|no|none|unlimited|\d{{1,4}}(\.\d+)?|\$ ?{_NUMBER}"
        rf"|{_NUMBER} ?(\$|usd|dollars?|[kmb]? ?tokens))",
        "dollars (5 or $5), tokens (2M tokens) or off",
    ),
]


class Invalid(ValueError):
    """A rule across keys is broken. `path` leads from the section that raises it to the key at fault."""

    def __init__(self, message: str, *path: str) -> None:
        super().__init__(message)
        self.path = path


class Section(Struct, frozen=True, kw_only=True, omit_defaults=True):
    pass
