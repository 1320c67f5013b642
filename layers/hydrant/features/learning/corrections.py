"""Tells from its first words that a message corrects the agent. The model notes the ones that this misses."""

import re

MAX_CHARACTERS = 500  # a longer message is a new task, whatever it starts with
_FEWEST_BYTES = 18  # "That's wrong" alone teaches nothing

_PLAIN = re.compile(
    r"(?:no\W+)?(?:(?:that|this|it)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct|what i))"
    r"|you(?:'re| are| got (?:it|that)) wrong|wrong[,.:!]|correction\b"
    r"|i (?:already )?(?:told you|said|meant)\b"
    r"|you (?:should(?:n't| not)? have|forgot|keep)\b|next time\b|stop (?:using|doing|adding)\b"
    r"|(?:please )?(?:don't|do not|never) .{1,80} again\b"
    r"|das (?:ist falsch|stimmt nicht)|eso (?:está mal|no es correcto)|c'est faux|неправильно|неверно"
    r"|不对|不對|错了|錯了|我说的是|我說的是|違います|違う)"
)
# These may only answer a question.
_DENIAL = re.compile(
    r"(?:no|nope|nein|non|нет|actually)[,.!:] ?.{0,200}?"
    r"\b(?:not|instead|use|never|always|should|don't|nicht|sondern|pas|plutôt|sino|usa|не)\b"
)
_DECLINING = re.compile(
    r"\W*(?:\w+\W+)?(?:thanks|thank you|never mind|not (?:now|yet|today)|don't (?:worry|bother))"
)


def is_correction(text: str, answer: str) -> bool:
    """`answer` is what the agent had said last."""
    if len(text) > MAX_CHARACTERS or len(text.encode(errors="replace")) < _FEWEST_BYTES:
        return False
    text = " ".join(text.casefold().replace("\u2019", "'").split())
    if _PLAIN.match(text):
        return True
    was_asked = answer.rstrip().endswith(("?", "\uff1f"))
    return bool(_DENIAL.match(text)) and not was_asked and not _DECLINING.match(text)
