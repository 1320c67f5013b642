"""The frozen corpus: `items.txt`, spread over two years among its near misses and small talk.

It is model-labelled. A test holds its digest, so that it cannot drift towards what the index does well.
"""

import itertools
import random
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from hydrant.retrieval.passages import Passage

_START = int(datetime(2023, 1, 1, 12, tzinfo=UTC).timestamp())
_DAY = 86_400
_DAYS = 700
_PAIR = ("Sam", "Noor")


@dataclass(frozen=True)
class Question:
    kind: str
    text: str
    answers: frozenset[str]
    held_out: bool = True

    def share(self, found: list[str]) -> float:
        return len(self.answers.intersection(found)) / len(self.answers)


@dataclass
class Corpus:
    passages: list[Passage] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)


def spelled_out(template: str) -> list[str]:
    parts = [part.split("|") for part in re.split(r"[{}]", template)]
    return ["".join(choice) for choice in itertools.product(*parts)]


class _Writer:
    def __init__(self) -> None:
        self.corpus = Corpus()
        self.items: dict[str, list[list[str]]] = defaultdict(list)
        self._random = random.Random(7)
        section = ""
        for line in Path(__file__).with_name("items.txt").read_text(encoding="utf-8").splitlines():
            if line.startswith("["):
                section = line.strip("[]")
            elif section:
                self.items[section].append(line.split(" ; "))
        self._chatter = spelled_out(self.items["chatter"][0][0])

    def pick(self, count: int) -> int:
        """Only `random()` is the same in every release of Python."""
        return int(self._random.random() * count)

    def note(self, text: str, day: int | None = None, speaker: str = "", thread: str = "") -> str:
        number = len(self.corpus.passages)
        at = _START + (self.pick(_DAYS) if day is None else day) * _DAY + number
        name = f"{self.pick(10**6):06d}-{number}"  # so that no order of ids favours the answers
        self.corpus.passages.append(Passage(name, text, at, thread=thread, speaker=speaker))
        return name

    def talk(self, turns: list[tuple[str, str]], day: int | None = None) -> list[str]:
        """Puts small talk around the turns, and returns their ids."""
        day, thread = self.pick(_DAYS) if day is None else day, f"talk-{len(self.corpus.passages)}"
        other = _PAIR[turns[0][0] == _PAIR[0]]
        around = [(who, self._chatter[self.pick(len(self._chatter))]) for who in (other, other, turns[0][0])]
        return [self.note(text, day, who, thread) for who, text in (around[0], *turns, *around[1:])][1:-2]

    def ask(self, kind: str, number: int, text: str, *answers: str) -> None:
        self.corpus.questions.append(Question(kind, text, frozenset(answers), held_out=number % 2 == 1))


def frozen() -> Corpus:
    writer = _Writer()
    for kind in ("paraphrases", "languages", "code"):
        for number, (query, answer, misses) in enumerate(writer.items[kind]):
            writer.ask(kind, number, query, writer.note(answer))
            for text in spelled_out(misses):
                writer.note(text)
    for number, (query, answer, earlier) in enumerate(writer.items["updates"]):
        *older, newest = *spelled_out(earlier), *answer.split(" >> ")
        for step, text in enumerate(older):
            writer.note(text, 30 * step + writer.pick(30))
        writer.ask("updated facts", number, query, writer.note(newest, 450 + writer.pick(200)))
    _spans(writer)
    _people(writer)
    return writer.corpus


def _spans(writer: _Writer) -> None:
    for number, (query, exchange, misses) in enumerate(writer.items["spans"]):
        texts = exchange.split(" >> ")
        # Noor has the last word.
        turns = [(_PAIR[(len(texts) - at) % 2], text.lstrip("*")) for at, text in enumerate(texts)]
        said = zip(writer.talk(turns), texts, strict=True)
        writer.ask("answers that span turns", number, query, *(name for name, text in said if text[0] == "*"))
        for text in spelled_out(misses):
            writer.talk([(_PAIR[0 if "Noor" in text else writer.pick(2)], text)])


def _people(writer: _Writer) -> None:
    """Everybody speaks of every topic, and is spoken of, so only the speaker or the date tells them apart."""
    people, details = writer.items["people"][0], writer.items["details"][0]
    for number, (query, statement) in enumerate(writer.items["topics"]):
        for place, person in enumerate(people):
            first = person.split()[0]
            said = statement.format(detail=details[writer.pick(len(details))])
            answer = writer.talk([(person, said)])[0]
            gossip = statement.format(detail=details[writer.pick(len(details))])
            writer.talk([(_PAIR[1], f"{first}, {gossip}")])
            if (place + number) % 3 == 0:
                typed = unicodedata.normalize("NFD", first).encode("ascii", "ignore").decode()
                who = typed if place % 2 and len(typed) == len(first) else first
                writer.ask("names", number, query.format(who=who), answer)
        for month in range(22):
            day = 31 * month + writer.pick(20)
            said = statement.format(detail=details[writer.pick(len(details))])
            answer = writer.talk([("Sam", said)], day)[0]
            if month % 5 == number % 5:
                on = datetime.fromtimestamp(_START + day * _DAY, UTC)
                forms = (
                    f"in {on:%B %Y}",
                    f"on {on.day} {on:%B %Y}",
                    f"on {on:%Y-%m-%d}",
                    f"on {on:%B} {on.day}",
                )
                writer.ask("dates", number, f"{query.format(who='Sam')} {forms[writer.pick(4)]}", answer)
