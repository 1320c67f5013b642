"""One MCP server, from `agents.NAME.mcp` or from `/mcp add`."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from hydrant.config.secret_fields import is_secret_header
from hydrant.config.sections import Header, Invalid, Secret, Section, Url, Variable, like

MAX_NAME = 24
# Two underscores would make `server__tool` ambiguous.
ServerName = Annotated[
    str,
    like(
        rf"(?=.{{1,{MAX_NAME}}}$)[A-Za-z0-9]+([_-][A-Za-z0-9]+)*",
        f"up to {MAX_NAME} letters and digits, with single '_' or '-' between them",
    ),
]
# In a URL, a header, an argument or a variable: one of the server's `secrets`, or else of the agent's.
PLACEHOLDER = re.compile(r"\$\{([A-Za-z_]\w{0,63})\}", re.ASCII)
# No secret, whatever it is called.
HARMLESS = re.compile(r"(?i)|true|false|\d{1,3}")


class OAuthClient(Section, frozen=True):
    """For a service that wants its clients registered by hand."""

    issuer: Url
    client_id: str
    client_secret: Secret | None = None


class McpServer(Section, frozen=True):
    url: Url | None = None
    transport: Literal["http", "sse"] = "http"
    headers: dict[Header, Secret] = {}
    private: bool = False  # its host and port need not be on the public internet
    oauth: OAuthClient | None = None
    scopes: tuple[str, ...] | None = None
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[Variable, str] = {}
    cwd: str = ""
    secrets: dict[Variable, Secret] = {}  # a command gets them as variables too
    seconds: Annotated[int, Meta(gt=0, le=500)] = 120  # for one call

    def __post_init__(self) -> None:
        if bool(self.url) == bool(self.command):
            raise Invalid("give either url or command")
        others = ("args", "env", "cwd") if self.url else ("headers", "private", "oauth", "scopes")
        for key in (key for key in others if getattr(self, key)):
            raise Invalid(f"it is only for a server with a {'command' if self.url else 'url'}", key)

    def check_file(self, *path: str) -> None:
        """`env` is stored as it stands, and runs beside the model's commands."""
        for name, value in self.env.items():
            is_plain = HARMLESS.fullmatch(value) or not is_secret_header(name, value)
            if not is_plain:
                raise Invalid("it looks like a secret, so put it under secrets", *path, "env", name)

    @property
    def placeholders(self) -> set[str]:
        texts = (self.url or "", *self.headers.values(), *self.args, *self.env.values())
        return {name for text in texts for name in PLACEHOLDER.findall(text)}

    @property
    def holds_secret(self) -> bool:
        return bool(self.secrets or self.placeholders)
