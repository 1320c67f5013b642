"""A trigger: something outside that starts an errand."""

import json
from typing import Annotated, Literal

from msgspec import Meta

from hydrant.config.sections import Amount, Invalid, Name, Secret, Section, like
from hydrant.domain.errors import HydrantError
from hydrant.domain.scopes import scope
from hydrant.domain.secrets import HOOKS
from hydrant.domain.sessions import DEFAULT_AGENT

Auth = Literal["github", "bearer"]
_PATTERN_CHARACTERS = 4096  # EventBridge's limit


class Trigger(Section, frozen=True):
    prompt: Annotated[str, Meta(min_length=1, max_length=8000)]
    to: str
    agent: Name = DEFAULT_AGENT
    secret: Secret | None = None
    auth: Auth = "github"
    events: tuple[Annotated[str, like(r"\w{1,64}(\.\w{1,64})?", "such as push or issues.opened")], ...] = ()
    pattern: Annotated[str, Meta(max_length=_PATTERN_CHARACTERS, extra={"json": True})] = ""
    bus: Annotated[str, like(r"[\w./-]{1,256}", "the name of an event bus")] = "default"
    allow: tuple[str, ...] = ()
    model: Name | None = None
    budget: Amount | None = None
    silent: bool = False
    per_minute: Annotated[int, Meta(gt=0, le=1000)] = 30

    def __post_init__(self) -> None:
        if bool(self.secret) == bool(self.pattern):
            raise Invalid("needs either secret, for a webhook, or pattern, for an EventBridge rule")
        if self.secret and self.secret.startswith("secret:") and not _is_for_hooks(self.secret):
            raise Invalid(f"a webhook can read only the secrets whose names start with {HOOKS!r}", "secret")
        if self.events and (self.pattern or self.auth != "github"):
            raise Invalid("only GitHub's deliveries name their event", "events")
        if self.pattern and not _is_object(self.pattern):
            raise Invalid("expected an event pattern, such as {source: [aws.s3]}", "pattern")
        try:
            self.grants()
        except HydrantError as error:
            raise Invalid(str(error).rstrip("."), "allow") from None

    def grants(self) -> tuple[str, ...]:
        return tuple(map(scope, self.allow))


def _is_for_hooks(reference: str) -> bool:
    return reference.removeprefix("secret:").removeprefix("pushed.").startswith(HOOKS)


def _is_object(text: str) -> bool:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        return False
    # EventBridge refuses a value that is not in a list.
    return isinstance(found, dict) and bool(found) and all(isinstance(v, list | dict) for v in found.values())
