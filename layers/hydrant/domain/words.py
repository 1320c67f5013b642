"""Turns text in any language into terms. Nothing here needs to know which language it is."""

import re
import threading
import unicodedata
from functools import cache, lru_cache
from itertools import chain

import Stemmer

# A term that starts with one of these is not a stem.
START, SPEAKER, LABEL = "~", ">", "#"

# Thai, Lao, Burmese, Khmer, kana, Han and Hangul, in which spaces do not end words.
_UNSPACED = (
    "\u0e01-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"
)
# The vowel signs of Indic scripts are part of a word, though `\w` leaves them out.
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:[^\W{_UNSPACED}]|[\u0900-\u0963\u0971-\u0df3\u0f71-\u0fbc])+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
# Accents, Hebrew and Arabic points, and what only steers the layout.
_OPTIONAL = re.compile("[\u00ad\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u0670\u200c\u200d]")
_PLAIN = str.maketrans(
    {"\u0131": "i", "ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe"}
    | {chr(zero + n): str(n) for zero in (0x660, 0x6F0, 0x966, 0xE50) for n in range(10)}
)
_JOINT = re.compile(
    r"_+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])"
)
_STEMMERS = {
    "LATIN": "english",
    "CYRILLIC": "russian",
    "GREEK": "greek",
    "ARABIC": "arabic",
    "DEVANAGARI": "hindi",
    "TAMIL": "tamil",
}
_START_LENGTH = 5
_LONGEST = 64
_ASCII_WORD = re.compile(rf"(\w{{1,{_LONGEST}}})\w*", re.ASCII)
_stemming = threading.Lock()  # a stemmer has state, and segments are built in threads

_FORMS = (
    "go went gone goes,buy bought,bring brought,think thought,teach taught,catch caught,take took "
    "taken,give gave given,make made,meet met,see saw seen,eat ate eaten,drink drank,drive drove "
    "driven,fly flew flown,run ran,swim swam,sing sang sung,write wrote written,speak spoke spoken,"
    "break broke broken,choose chose chosen,sell sold,tell told,pay paid,say said,send sent,spend "
    "spent,lend lent,build built,lose lost,find found,feel felt,keep kept,sleep slept,hold held,"
    "begin began begun,grow grew grown,know knew known,draw drew drawn,throw threw thrown,wear wore "
    "worn,ride rode ridden,come came,become became,get got gotten,hear heard,steal stole stolen,"
    "forget forgot forgotten,hide hid hidden,fall fell fallen,feed fed,learn learnt,child children,"
    "person people,man men,woman women,foot feet,tooth teeth,mouse mice,wife wives,knife knives"
)
_IRREGULAR = {form: forms[0] for forms in map(str.split, _FORMS.split(",")) for form in forms[1:]}


def words(text: str) -> list[str]:
    return _WORD.findall(_OPTIONAL.sub("", unicodedata.normalize("NFKC", text)))


def folded(word: str) -> str:
    bare = _OPTIONAL.sub("", unicodedata.normalize("NFD", word.casefold()))
    return unicodedata.normalize("NFC", bare).translate(_PLAIN)


def is_unspaced(word: str) -> bool:
    return bool(_IS_UNSPACED.match(word))


def terms(text: str) -> list[str]:
    if text.isascii():  # the same terms, several times sooner
        return list(chain.from_iterable(map(_spaced, _ASCII_WORD.findall(text))))
    return [term for word in words(text) for term in terms_of(word)]


def terms_of(word: str) -> tuple[str, ...]:
    if is_unspaced(word):
        pairs = tuple(word[at : at + 2] for at in range(len(word) - 1))
        # One Han character can be a word. One letter of the other scripts says nothing.
        return (*pairs, *(each for each in word if each >= "\u3400")) or (word,)
    return _spaced(word[:_LONGEST])


@lru_cache(maxsize=50_000)
def _spaced(word: str) -> tuple[str, ...]:
    """An identifier is found whole, however its parts are joined, and by each of them."""
    parts = [folded(part) for part in _JOINT.split(word) if part]
    found = [_stem("".join(parts))] if len(parts) > 1 else []
    for part in filter(None, parts):
        found.append(_stem(part))
        # A word's start stands in for its stem in the languages that have no stemmer here.
        if len(part) >= _START_LENGTH and not part.isdigit():
            found.append(START + part[:_START_LENGTH])
    return tuple(found)


def _stem(word: str) -> str:
    if not (language := _STEMMERS.get(unicodedata.name(word[0], "").partition(" ")[0])):
        return word
    with _stemming:
        return str(_stemmer(language).stemWord(_IRREGULAR.get(word, word))) or word


@cache
def _stemmer(language: str) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(language, 0)
