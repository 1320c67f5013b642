"""Tells what a person said themselves from what a page may have put in their mouth."""

import re

from hydrant.domain import words

_CUES = re.compile(
    r"\b(?:remember|memori[sz]e|note (?:that|down)|keep in mind|(?:don['\u2019]?t|do not) forget|merke? dir"
    r"|recuerda|retiens|souviens-toi|ricorda|lembre|onthoud|запомни)\b|记住|記住|覚えて|기억해",
    re.IGNORECASE,
)
# What a model adds or drops as it writes a statement down. None of these turns its sense round.
_FILLERS = frozenset(
    words.folded(word)
    for line in (
        "i me my mine user users s m their his her they the a an is are am was has have that please also now",
        "number name named called hey hi ok and",
        "ich mein meine ist dass bitte mi es que mon ma est мой моя что",
        "我 的 是 请 用 户",
    )
    for word in line.split()
)
_PUNCTUATION = frozenset(" .,:;'\u2019-_\u3002\uff1a")
_SENTENCES = re.compile(r"[.!?;]\s|[\n\u3002\uff01\uff1f]")
_LONGEST_STEMMED = 30
_SPARE_CHARACTERS = 60


def substance(text: str) -> list[str]:
    """Its telling words, in order."""
    found: list[str] = []
    for word in words.words(_CUES.sub(" ", text).replace("_", " ")):
        for part in word if words.is_unspaced(word) else [word]:
            if (folded := words.folded(part)) and folded not in _FILLERS:
                found.append(words.terms_of(part)[0] if len(part) <= _LONGEST_STEMMED else folded)
    return found


def is_drawn_from(text: str, said: str) -> bool:
    """It has no word and no sign of its own, though it may leave some out."""
    signs = {char for char in text if not char.isalnum()} - _PUNCTUATION
    fits = len(text) <= len(said) + _SPARE_CHARACTERS and signs <= set(said)
    return fits and set() < set(substance(text)) <= set(substance(said))


def restates(text: str, said: str) -> bool:
    """It is all that was said, or one whole sentence of it."""
    return is_drawn_from(text, said) and substance(text) in map(substance, [said, *_SENTENCES.split(said)])


def is_dictated(text: str, said: str) -> bool:
    return bool(_CUES.search(said)) and restates(text, said)
