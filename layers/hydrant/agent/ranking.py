"""Ranks names and descriptions by a query's words. It is built at each cold start, so it does little then."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import Stemmer

from hydrant.agent.synonyms import ABBREVIATIONS, GROUPS

_FILLER = (
    "a about am an and any are as at be but by can could did do does for from go has have hello hi how i if "
    "in into is it its me my no not of ok on or our please s should so some t that the their them then there "
    "this to up us use was we were what when which will with would you your"
)
_IGNORED = frozenset(_FILLER.split())
_WORD = re.compile(r"[^\W_]+")
_PLAIN = bytes(ord(chr(n).lower()) if n < 128 and chr(n).isalnum() else 32 for n in range(256))
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_IN_NAME = 1.6  # what a word counts there, where one in a description counts 1
_SYNONYM, _SAME_START = 0.65, 0.6
_START = 4  # letters, from which one word may be the start of another
_WHOLE_NAME = 2.5  # for a name of which the query leaves no word out
_TOGETHER = 0.6  # the power of the number of the query's words that an entry has
_IN_OPENING, _OPENING_WORDS = 1.3, 4  # a description starts with what matters most
_MEANING, _LEVELLING = 1.5, 3  # in fusing: its weight beside that of words, and what is added to each rank
_USUAL_WORDS = 15  # past these, a description's words count less
_DESCRIPTION_CHARACTERS = 1024

Match = tuple[float, bool]  # what it counts, and whether it is in the name


class _Shape(NamedTuple):
    name_words: int
    opening: list[str]
    length: int

    def weight(self, forms: Sequence[str]) -> float:
        """Of a word in the description."""
        if any(word in self.opening for word in forms):
            return _IN_OPENING
        return math.pow(_USUAL_WORDS / max(self.length, _USUAL_WORDS), 0.2)


class Ranking:
    def __init__(self, entries: Sequence[tuple[str, str]]) -> None:
        """Each entry is a name and a description."""
        self._names = [name for name, _ in entries]
        self._named: dict[str, list[int]] = defaultdict(list)
        self._described: dict[str, list[int]] = defaultdict(list)
        self._shapes: list[_Shape] = []
        for at, (name, description) in enumerate(entries):
            own = set(_words(name if name.islower() else _HUMP.sub(" ", name)))
            told = _words(description[:_DESCRIPTION_CHARACTERS])
            for word in own:
                self._named[word].append(at)
            for word in told:
                self._described[word].append(at)
            self._shapes.append(_Shape(len(own) or 1, told[:_OPENING_WORDS], len(told)))
        vocabulary = list({*self._named, *self._described} - _IGNORED)
        self._forms: dict[str, list[str]] = defaultdict(list)
        self._starts: dict[str, set[str]] = defaultdict(set)
        for word, stem in zip(vocabulary, _stems(vocabulary), strict=True):
            self._forms[stem].append(word)
            self._starts[stem[:_START]].add(stem)
        self._matches: dict[str, dict[int, Match]] = {}

    def search(self, query: str, *, loosely: bool = True) -> list[int]:
        """The entries' places, the best first. Unless `loosely`, each shares a word with the query."""
        terms = self._terms(query)
        parts: dict[int, list[float]] = defaultdict(list)  # what each term gives each entry
        named: dict[int, float] = defaultdict(float)
        for term in terms:
            for at, (score, in_name) in self._scored(term).items():
                parts[at].append(score)
                named[at] += in_name
        if not loosely:
            sharing = {
                at for term in terms for stem in (term, *self._akin(term)) for at in self._having(stem)
            }
            parts = {at: parts[at] for at in sharing}
        # A name such as list_jobs, given in full, is asked for.
        spelt = {word for word in re.findall(r"[\w-]+", query) if not word.isalpha() or word == query}

        def order(at: int) -> tuple[bool, float, str]:
            whole = min(1, named[at] / self._shapes[at].name_words)
            score = sum(parts[at]) + _WHOLE_NAME * whole
            return self._names[at] not in spelt, -score * len(parts[at]) ** _TOGETHER, self._names[at]

        return sorted(parts, key=order)

    def _scored(self, term: str) -> dict[int, tuple[float, float]]:
        """What it gives each entry, and how much of a word of the name it is."""
        kin = {
            **dict.fromkeys(self._akin(term), _SAME_START),
            **dict.fromkeys(_synonyms().get(term, ()), _SYNONYM),
        }
        found: dict[int, tuple[float, float]] = {}
        for stem, likeness in (*kin.items(), (term, 1)):
            having = self._having(stem)
            # A rare synonym of a common word says no more than that word.
            rarity = math.log(1 + len(self._names) / max(len(having), len(self._having(term)), 1))
            for at, (weight, is_named) in having.items():
                found[at] = max(found.get(at, (0, 0)), (likeness * rarity * weight, likeness * is_named))
        return found

    def _terms(self, query: str) -> list[str]:
        # createIssue is two words, and GitHub is one.
        words = _words(
            " ".join(_HUMP.sub(" ", each) if each[0].islower() else each for each in query.split())
        )
        short = {*words, *(word.removesuffix("s") for word in words)} & ABBREVIATIONS.keys()
        meant = [word for each in short for word in ABBREVIATIONS[each].split()]
        stems = _stems([word for word in (*words, *meant) if word not in _IGNORED])
        # By these, "back up" finds "backup".
        joined = _stems([a + b for a, b in pairwise(words) if a not in _IGNORED and len(b) > 1])
        return sorted({*stems, *(stem for stem in joined if stem in self._forms or stem in _synonyms())})

    def _akin(self, stem: str) -> list[str]:
        """By which "lint" finds "linter"."""
        near = self._starts.get(stem[:_START], ())
        return [other for other in near if other.startswith(stem) or stem.startswith(other)]

    def _having(self, stem: str) -> dict[int, Match]:
        if stem not in self._forms:
            return {}
        if stem not in self._matches:
            forms = self._forms[stem]
            told = {
                at: (self._shapes[at].weight(forms), False)
                for word in forms
                for at in self._described.get(word, ())
            }
            named = {at: (_IN_NAME, True) for word in forms for at in self._named.get(word, ())}
            self._matches[stem] = told | named
        return self._matches[stem]


def as_prose(name: str, description: str) -> str:
    """For an embedding model."""
    return f"{' '.join(_WORD.findall(_HUMP.sub(' ', name)))}: {description[:_DESCRIPTION_CHARACTERS]}"


def fused(by_words: Sequence[int], by_meaning: Sequence[int]) -> list[int]:
    scores: dict[int, float] = defaultdict(float)
    for weight, order in ((1, by_words), (_MEANING, by_meaning)):
        for rank, at in enumerate(order):
            scores[at] += weight / (_LEVELLING + rank)
    return sorted(scores, key=lambda at: -scores[at])


def _words(text: str) -> list[str]:
    if text.isascii():
        return text.encode().translate(_PLAIN).decode().split()
    found = _WORD.findall(text.lower())
    if "".join(found).isascii():
        return found
    from hydrant.domain import words  # slow to import, and English needs none of it

    return [
        term for each in words.words(text) for term in (_words(each) if each.isascii() else words.terms(each))
    ]


def _stems(words: Iterable[str]) -> list[str]:
    stems: list[str] = _stemmer().stemWords(list(words))
    return stems


@cache
def _stemmer() -> Stemmer.Stemmer:
    return Stemmer.Stemmer("english", 0)


@cache
def _synonyms() -> dict[str, list[str]]:
    found: dict[str, list[str]] = defaultdict(list)
    for group in (_stems(each.split()) for each in GROUPS.split(",")):
        for stem in group:
            found[stem] += (other for other in group if other != stem)
    return dict(found)
