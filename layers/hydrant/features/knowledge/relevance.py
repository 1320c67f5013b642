"""Whether a passage bears on a message that did not ask for a search. A ranking always has a best."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache

from hydrant.domain import words
from hydrant.retrieval import query
from hydrant.retrieval.passages import Hit

_SHARE = 0.6
# For a long message, and for scripts whose terms are pairs of characters, many of which span two words.
_SMALL_SHARE = 0.3
_MANY = 5
_COVERAGE = 0.5
_NEAR_BEST = 0.6
_EVERYDAY_ONES = 3  # make a match without any other word, if the message has no more

# These say nothing of a message's subject.
_CHATTER = """
hi hello hey hiya yo good morning afternoon evening night bye goodbye see later soon today thanks thank thx
cheers lot ok okay yes yeah yep no nope sure fine great nice cool perfect awesome right wrong sorry oops lol
haha wow hmm well go ahead continue carry try more now get up out all everyone everything sounds looks like
love make sense never mind welcome need want let think really one thing something nothing anything here back
still happen every each before after maybe actually wonder
hallo guten morgen tag abend danke vielen dank bitte ja nein gut geht dir tschüss
hola buenos buenas días tardes noches gracias muchas sí bien tal estás adiós
bonjour bonsoir salut merci beaucoup oui non ça va ciao grazie olá obrigado
привет здравствуйте спасибо большое пока да нет хорошо дела
你好吗 您好 谢谢你 好的 再见 早上好 こんにちは ありがとうございます おはよう はい 안녕하세요 감사합니다
"""
# These count beside another word, but any document has some of them.
_EVERYDAY = """
time day week month year hour minute second moment tomorrow yesterday weekend next last first early late long
short name way work job help new old bad big small little few other same different true false real easy hard
take give come say talk ask answer question mean put keep use find show start stop wait leave call read write
send meet feel hope wish guess seem understand agree believe worry care matter change check finish run turn
plan idea point problem part place person life world home chat message word note please ready busy free happy
glad fun exactly enough always already yet even only ever once both off over down around away bit else best
better less most far close open move hold forget miss mistake break rest set case end instead though
"""
# With one of these, a short question is about the conversation.
_PERSONAL = frozenset(("you", "your", "we", "that", "this", "it"))


@cache
def _terms(listed: str) -> frozenset[str]:
    return frozenset(words.terms(listed))


class Topic:
    """What a message is about, which for small talk is nothing."""

    def __init__(self, text: str, similarity: float) -> None:
        text = text[: query.MAX_QUERY]
        weights = query.parse(text, datetime.now(UTC)).weights
        self._terms = {term for term, weight in weights.items() if weight == 1} - _terms(_CHATTER)
        self._telling = {t for t in self._terms - _terms(_EVERYDAY) if not (t.isdigit() and len(t) < 4)}
        self._is_question = "?" in text or "\uff1f" in text
        self._is_personal = not _PERSONAL.isdisjoint(map(words.folded, words.words(text)))
        self._similarity = similarity

    def __bool__(self) -> bool:
        return bool(self._telling) or sum(not term.isdigit() for term in self._terms) >= _EVERYDAY_ONES

    def matches(self, hits: Sequence[Hit]) -> list[Hit]:
        close = list(filter(self._is_close, hits))
        return [hit for hit in close if hit.score >= _NEAR_BEST * close[0].score]

    def _is_close(self, hit: Hit) -> bool:
        named, said = set(words.terms(hit.passage.place)), words.terms(hit.passage.text)
        held = self._terms & {*named, *said}
        if len(self._terms) == 1:
            # One word decides nothing, unless it is asked about and the passage dwells on it.
            is_asked = self._is_question and not self._is_personal
            return is_asked and any(term in named or said.count(term) > 1 for term in held)
        if (hit.similarity or 0) >= self._similarity:
            return True
        if not held & self._telling:
            return self._is_question and held == self._terms
        if len(self._terms) == 2 and len(self._telling) == 1 and not self._is_question:
            return held == self._terms and self._telling <= named
        share = len(held) / len(self._terms)
        if len(held & self._telling) >= _MANY or any(map(words.is_unspaced, held)):
            return len(held) > 1 and share >= _SMALL_SHARE
        return len(held) > 1 and (share >= _SHARE or hit.coverage >= _COVERAGE)
