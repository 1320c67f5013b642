"""The section `compaction`."""

from typing import Annotated

from msgspec import Meta

from hydrant.config.sections import Section, Tier


class CompactionConfig(Section, frozen=True):
    ceiling: Annotated[int, Meta(ge=2000)] = 100_000  # tokens of conversation, however large the window
    model: Tier = "fast"
