"""Whether a passage bears on a message that did not ask for a search. A ranking always has a best."""

from collections.abc import Sequence
from datetime import UTC, datetime

from hydrant.retrieval import query, words
from hydrant.retrieval.passages import Hit

_SHARE = 0.6
_UNSPACED_SHARE = 0.3  # such terms are pairs of characters, and many a pair spans two words
_MANY = 5
_COVERAGE = 0.5
_NEAR_BEST = 0.6

_CHATTER = (
    "hi hello hey there hiya yo good morning afternoon evening night bye goodbye see later soon today",
    "thanks thank thx cheers lot ok okay yes yeah yep no nope not sure fine great nice cool perfect awesome",
    "right wrong sorry oops lol haha wow hmm well done go going ahead on continue carry try more now got get",
    "up out all everyone everything sounds looks like love make sense never mind works worked welcome day",
    "tomorrow have help helpful need want let think really way one thing something nothing",
    "new here back still job",
    "hallo guten morgen tag abend danke vielen dank bitte ja nein gut geht dir tschüss",
    "hola buenos buenas días tardes noches gracias muchas sí bien tal estás adiós",
    "bonjour bonsoir salut merci beaucoup oui non ça va ciao grazie olá obrigado",
    "привет здравствуйте спасибо большое пока да нет хорошо дела",
    "你好吗 您好 谢谢你 好的 再见 早上好 こんにちは ありがとうございます おはよう はい 안녕하세요 감사합니다",
)


class Topic:
    """What a message is about, which for small talk is nothing."""

    def __init__(self, text: str, similarity: float) -> None:
        text = text[: query.MAX_QUERY]
        weights = query.parse(text, datetime.now(UTC)).weights
        chatter = {term for line in _CHATTER for term in words.terms(line)}
        self.terms = {term for term, weight in weights.items() if weight == 1} - chatter
        self._is_question = "?" in text or "\uff1f" in text or len(words.words(text)) > 2
        self._similarity = similarity

    def matches(self, hits: Sequence[Hit]) -> list[Hit]:
        close = list(filter(self._is_close, hits))
        return [hit for hit in close if hit.score >= _NEAR_BEST * close[0].score]

    def _is_close(self, hit: Hit) -> bool:
        named, said = set(words.terms(hit.passage.place)), words.terms(hit.passage.text)
        held = self.terms & {*named, *said}
        if len(self.terms) == 1:
            # One word decides nothing, unless it is asked about and the passage dwells on it.
            return self._is_question and any(term in named or said.count(term) > 1 for term in held)
        if (hit.similarity or 0) >= self._similarity:
            return True
        share = len(held) / len(self.terms)
        if len(held) >= _MANY or any(map(words.is_unspaced, held)):
            return len(held) > 1 and share >= _UNSPACED_SHARE
        return len(held) > 1 and (share >= _SHARE or hit.coverage >= _COVERAGE)
