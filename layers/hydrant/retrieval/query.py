"""What a query asks for: weighted terms, and perhaps a time."""

from dataclasses import dataclass
from datetime import datetime

from hydrant.domain import words
from hydrant.retrieval import periods

MAX_QUERY = 2000  # characters; the rest is not read
_MAX_TERMS = 60  # so that their rough scores add up within sixteen bits
_START_WEIGHT = 0.35
_SINGLE_WEIGHT = 0.5  # of one character, in a script without spaces
_FILLER_WEIGHT = 0.1

# Common in questions and rare in notes, so their rarity would mislead.
_FILLERS = frozenset(
    words.folded(word)
    for line in (
        "a an the and or but if of to in on at by for from with about as into is are was were be been being",
        "am do does did done doing have has had having i me my mine we us our you your he him his she her it",
        "its they them their this that these those there what which who whom whose when where why how would",
        "could should can will shall might any some so than then too very just also not s t d ll m re ve",
        "please tell remember remind recall know again ever kind type many much",
        "der das den dem des ein eine einen und ist ich mein meine wer wie wo wann welche welcher",
        "el la los las un una de del en y es mi que qué quién cuál cuándo dónde cómo",
        "le les une du et est je mon ma qui quel quelle quand où",
        "и в на я мой моя что кто где когда как какой какая",
        "什么 什 么 哪 哪里 谁 怎么 吗 呢 的 了 是 我 我的 何 です すか ます",
    )
    for word in line.split()
)


@dataclass(frozen=True)
class Query:
    weights: dict[str, float]  # by term
    hours: dict[int, int]  # by hour since 1970, how well it fits the time that is named, up to 255


def parse(text: str, now: datetime) -> Query:
    weights: dict[str, float] = {}
    for word in words.words(text):
        unspaced = words.is_unspaced(word)
        for term in words.terms_of(word):
            weight = _START_WEIGHT if term[0] == words.START else 1.0
            if unspaced and len(term) == 1:
                weight = _SINGLE_WEIGHT
            if (term if unspaced else words.folded(word)) in _FILLERS:
                weight *= _FILLER_WEIGHT
            weights[term] = max(weight, weights.get(term, 0))
    strongest = sorted(weights, key=lambda term: -weights[term])[:_MAX_TERMS]
    return Query({term: weights[term] for term in strongest}, periods.hours(text, now))
