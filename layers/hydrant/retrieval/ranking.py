"""Picks candidates by words and by vectors, reads them, and puts them in one order."""

import asyncio
import heapq
from collections import defaultdict
from collections.abc import Awaitable, Sequence

from msgspec.structs import replace

from hydrant.retrieval import lexical
from hydrant.retrieval.lexical import Filter, Reading, Scorer
from hydrant.retrieval.passages import Entry, Hit
from hydrant.retrieval.query import Query
from hydrant.retrieval.scopes import Scope
from hydrant.retrieval.segments import Segment
from hydrant.retrieval.vectors import Probe, Sketch

MEANING = 0.5  # the share of a hybrid score that the vectors give
RECENCY = 0.25  # the most that a passage loses to later ones like it
_HALFWAY = 3  # so many of those take half of that
_SEATS = (2, 5, 8)  # the places, from 0, below which the nearest by meaning do not fall
_SIFTED = 150
_SPARE = 10  # read beyond the limit, since dates and vectors still change the order
_NEAREST = 30

Spot = tuple[int, int]  # a segment's number and a position in it


async def rank(
    segments: Sequence[tuple[Scope, Segment]],
    query: Query,
    only: Filter,
    limit: int,
    model: str,
    probing: Awaitable[Probe | None],
) -> list[Hit]:
    readings, sketches, probe = await asyncio.gather(
        asyncio.gather(*(lexical.read(segment, query, only) for _, segment in segments)),
        asyncio.gather(*(_sketch(segment, model) for _, segment in segments)),
        probing,
    )
    scorer = Scorer(query, readings)
    scores = {(n, at): scorer.score(readings[n], at) for n, at in _sifted(scorer, readings, _SIFTED + limit)}
    spots = heapq.nlargest(limit + _SPARE, scores, key=scores.__getitem__)
    if probe:
        spots += _nearest(probe, readings, sketches, limit + _NEAREST)
    hits = []
    boosts = []
    for (n, at), entry in (await _entries(readings, spots)).items():
        similarity = probe.cosine(entry.vector) if probe and entry.model == model else None
        score = scores.get((n, at)) or scorer.score(readings[n], at)
        hits.append(Hit(segments[n][0], entry.passage, score, scorer.coverage(readings[n], at), similarity))
        boosts.append(lexical.boost(readings[n], at))
    hits = _fused(hits, boosts)
    return _seated(_newer_first(hits), _by_meaning(hits, boosts))[:limit]


async def _sketch(segment: Segment, model: str) -> Sketch | None:
    summary = segment.summary
    return await segment.sketch() if summary.embedded and summary.model == model else None


def _sifted(scorer: Scorer, readings: Sequence[Reading], wanted: int) -> list[Spot]:
    """The best by their rough scores. Each segment is asked only for what could still be among them."""
    best: list[tuple[int, int, int]] = []
    for n, reading in enumerate(readings):
        least = best[-1][0] if len(best) == wanted else 0
        best += ((value, n, at) for value, at in scorer.sift(reading, wanted, least))
        best = sorted(best, reverse=True)[:wanted]
    return [(n, at) for _, n, at in best]


def _nearest(
    probe: Probe, readings: Sequence[Reading], sketches: Sequence[Sketch | None], wanted: int
) -> list[Spot]:
    guesses = (
        (guess, n, at)
        for n, sketch in enumerate(sketches)
        if sketch
        for guess, at in probe.sift(sketch, readings[n].allowed, wanted)
    )
    return [(n, at) for _, n, at in heapq.nlargest(wanted, guesses)]


async def _entries(readings: Sequence[Reading], spots: Sequence[Spot]) -> dict[Spot, Entry]:
    wanted: dict[int, list[int]] = {}
    for n, at in sorted(set(spots)):
        wanted.setdefault(n, []).append(at)
    found = await asyncio.gather(*(readings[n].segment.entries(each) for n, each in wanted.items()))
    return {
        (n, at): entry
        for n, entries in zip(wanted, found, strict=True)
        for at, entry in zip(wanted[n], entries, strict=True)
    }


def _fused(hits: Sequence[Hit], boosts: Sequence[float]) -> list[Hit]:
    """Both scores are brought to a range of one. A passage with no vector yet goes by its words alone."""
    best = max((hit.score for hit in hits), default=0) or 1
    cosines = [hit.similarity for hit in hits if hit.similarity is not None]
    low, high = min(cosines, default=0), max(cosines, default=0)
    fused = []
    for hit, boost in zip(hits, boosts, strict=True):
        score = hit.score / best
        if hit.similarity is not None:
            near = (hit.similarity - low) / (high - low) if high > low else 1
            score += MEANING * (near * boost / max(boosts) - score)
        fused.append(replace(hit, score=score))
    return fused


def _by_meaning(hits: Sequence[Hit], boosts: Sequence[float]) -> list[Hit]:
    near = [(hit, (hit.similarity or 0) * boost) for hit, boost in zip(hits, boosts, strict=True)]
    return [hit for hit, value in sorted(near, key=lambda each: -each[1]) if value > 0]


def _seated(hits: list[Hit], nearest: Sequence[Hit]) -> list[Hit]:
    """Or a crowd that repeats the query's words would keep out the passage that only means the same."""
    for seat, near in zip(_SEATS, nearest, strict=False):
        place = [(hit.scope, hit.passage.id) for hit in hits].index((near.scope, near.passage.id))
        if place > seat:
            hits.insert(seat, replace(hits.pop(place), score=hits[seat].score))
    return hits


def _newer_first(hits: Sequence[Hit]) -> list[Hit]:
    """Of passages that hold the same words of the query, a later one is the likelier to be true still."""
    times: defaultdict[float, set[float]] = defaultdict(set)
    for hit in hits:
        times[hit.coverage].add(hit.passage.at)

    def aged(hit: Hit) -> Hit:
        later = sum(at > hit.passage.at for at in times[hit.coverage]) if hit.coverage else 0
        return replace(hit, score=hit.score * (1 - RECENCY * later / (later + _HALFWAY)))

    return sorted(map(aged, hits), key=lambda hit: (-hit.score, hit.passage.id))
