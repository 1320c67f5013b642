"""The `knowledge` section of hydrant.yaml."""

from typing import Annotated

from msgspec import Meta

from hydrant.config.sections import Section


class KnowledgeConfig(Section, frozen=True):
    tokens: Annotated[int, Meta(ge=0, le=50_000)] = 1500  # of passages that travel with one request
    similarity: Annotated[float, Meta(gt=0, le=1)] = 0.5  # the cosine at which meaning alone is a match
