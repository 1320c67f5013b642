"""The guarded loop's models and budgets."""

from collections.abc import Callable
from typing import Annotated, Literal

from msgspec import Meta

from hydrant.config.sections import Invalid, Name, Positive, Section

LoopName = Literal["plain", "guarded"]


class GuardedConfig(Section, frozen=True):
    # Each is a tier or a model. By default a role has the turn's own.
    planner: Name | None = None
    executor: Name | None = None
    judge: Name | None = None
    voice: Name | None = None
    plan_steps: Annotated[int, Meta(gt=0, le=50)] = 12
    rounds: Positive = 30  # times that the executor is asked
    calls: Positive = 20
    retries: Annotated[int, Meta(ge=0)] = 3  # for one step, or for one reply that cannot be read
    prompt_characters: Annotated[int, Meta(ge=4000)] = 24_000

    def check(self, knows_model: Callable[[str], bool], *path: str) -> None:
        for role in ("planner", "executor", "judge", "voice"):
            if (name := getattr(self, role)) and not knows_model(name):
                raise Invalid(f"{name!r} is neither a tier nor under models", *path, "guarded", role)
