"""Which hits are close enough to a request to travel with it unasked."""

from collections.abc import Sequence
from datetime import UTC, datetime

from hydrant.memories.store import Memory
from hydrant.retrieval import query
from hydrant.retrieval.passages import Hit

_COVERAGE = 0.25
_SIMILARITY = 0.4


def close(hits: Sequence[Hit], request: str) -> list[Memory]:
    asked = _telling(request)
    return [Memory(hit.scope, hit.passage) for hit in hits if _is_close(hit, asked)]


def _is_close(hit: Hit, asked: set[str]) -> bool:
    """Among few memories no word is rare, and none covers much of a long request. Shared words still tell."""
    if hit.coverage >= _COVERAGE or (hit.similarity or 0) >= _SIMILARITY:
        return True
    own = _telling(hit.passage.text)
    return 3 * len(own & asked) >= max(min(len(own), len(asked)), 1)


def _telling(text: str) -> set[str]:
    weights = query.parse(text[: query.MAX_QUERY], datetime.now(UTC)).weights
    return {term for term, weight in weights.items() if weight >= 1}
