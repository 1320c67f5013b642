"""Reads a LoCoMo file. Each of its conversations is a corpus, with a passage for each turn."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.retrieval.corpus import Corpus, Question
from hydrant.domain.errors import HydrantError
from hydrant.retrieval.passages import Passage

_KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "adversarial"}


class _Turn(msgspec.Struct):
    speaker: str
    dia_id: str
    text: str
    blip_caption: str = ""


class _Asked(msgspec.Struct):
    question: str
    category: int
    evidence: list[str] = []


class _Sample(msgspec.Struct):
    conversation: dict[str, Any]
    qa: list[_Asked]


def read(path: Path) -> list[Corpus]:
    try:
        return list(map(_corpus, msgspec.json.decode(path.read_bytes(), type=list[_Sample])))
    except (msgspec.DecodeError, KeyError, ValueError) as error:
        raise HydrantError(f"{path} is not in LoCoMo's format: {error}") from None


def _corpus(sample: _Sample) -> Corpus:
    corpus = Corpus()
    for session in (name for name in sample.conversation if re.fullmatch(r"session_\d+", name)):
        written = sample.conversation[f"{session}_date_time"]
        at = datetime.strptime(written, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC).timestamp()
        for order, turn in enumerate(msgspec.convert(sample.conversation[session], list[_Turn])):
            text = f"{turn.text} {turn.blip_caption}".strip()
            passage = Passage(turn.dia_id, text, at, thread=session, order=order, speaker=turn.speaker)
            corpus.passages.append(passage)
    known = {passage.id for passage in corpus.passages}
    for asked in sample.qa:
        # One string may name several turns.
        if answers := known.intersection(re.findall(r"D\d+:\d+", " ".join(asked.evidence))):
            kind = _KINDS.get(asked.category, "other")
            corpus.questions.append(Question(kind, asked.question, frozenset(answers)))
    return corpus
