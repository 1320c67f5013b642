"""The `memory` section of hydrant.yaml."""

from typing import Annotated

from msgspec import Meta

from hydrant.config.sections import Positive, Section


class MemoryConfig(Section, frozen=True):
    tokens: Annotated[int, Meta(ge=0, le=20_000)] = 600  # of memories that travel with one request
    entries: Positive = 100_000  # for each person, room and agent
    lessons: bool = True  # whether failures and corrections are logged unasked
    conversations: bool = True  # whether finished turns are indexed
