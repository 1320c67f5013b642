"""An embedding model. An adapter makes one attempt per call."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

MAX_TEXTS = 64


class Embedded(NamedTuple):
    vectors: list[list[float]]  # in the order of the texts
    tokens: int  # 0 if the server does not say


class Embedder(Protocol):
    async def embed(self, texts: Sequence[str]) -> Embedded:
        """Takes 1 to `MAX_TEXTS` texts, none of them empty. Raises `ModelError`."""

    async def close(self) -> None: ...
