"""Knows a bot's token by its shape, so that one is caught wherever it is pasted."""

import re

from hydrant.domain.redaction import MARK

_TOKEN = re.compile(
    r"(?<![\w/])(?:\d{5,16}:A[\w-]{19,80}|[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,60})(?![\w-])", re.ASCII
)
# The only secrets that a webhook may write start with `agent.`. With no second dot, this is no grant.
PREFIX = "agent.bot-"


def token_in(text: str) -> str:
    return found[0] if (found := _TOKEN.search(text)) else ""


def without_tokens(text: str) -> str:
    return _TOKEN.sub(MARK, text)


def is_telegrams(token: str) -> bool:
    return ":" in token


def secret_for(life: str) -> str:
    return PREFIX + life
