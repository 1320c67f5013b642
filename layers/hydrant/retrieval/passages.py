"""What goes into the index, and what a search gives back."""

from hydrant.domain.errors import HydrantError
from hydrant.domain.records import Record, encode
from hydrant.retrieval.scopes import Scope

MAX_TEXT = 16_000  # characters
MAX_DETAILS = 4000  # bytes, of all the other fields together
_LATEST = 253_402_300_800  # the year 10000


class Passage(Record, frozen=True):
    id: str  # unique within its scope
    text: str
    at: float  # when it was said or written
    kind: str = "note"
    place: str = ""  # where it comes from, such as `docs/a.md:10-24`; its words count for a little
    # The passages of one conversation or document, by `at` and then `order`, lend each other context.
    thread: str = ""
    order: int = 0
    speaker: str = ""  # a query that names them prefers what they said
    tags: tuple[str, ...] = ()  # exact labels to search within, list or remove by
    meta: dict[str, str] = {}  # noqa: RUF012 (kept and handed back, never searched)

    def check(self) -> None:
        if not self.id:
            raise HydrantError("A passage needs an id.")
        if len(self.text) > MAX_TEXT:
            raise HydrantError(f"A passage holds up to {MAX_TEXT:,} characters, not {len(self.text):,}.")
        if not 0 <= self.at < _LATEST:
            raise HydrantError(f"A passage's date is in seconds since 1970, which {self.at} cannot be.")
        details = self.id, self.kind, self.place, self.thread, self.speaker, self.tags, self.meta
        if len(encode(details)) > MAX_DETAILS:
            raise HydrantError(f"A passage's id, place, tags and metadata take up to {MAX_DETAILS:,} bytes.")


class Entry(Record, frozen=True, array_like=True):
    """A passage as it is stored."""

    passage: Passage
    model: str = ""  # that made the vector, or refused to
    vector: bytes = b""


class Hit(Record, frozen=True):
    scope: Scope
    passage: Passage
    score: float  # orders the hits of one search, and means nothing outside it
    coverage: float  # from 0 to 1: the share of the query's words that it holds, rare ones counting more
    similarity: float | None = None  # the cosine of its vector and the query's, if both have one
