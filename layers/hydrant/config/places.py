"""How the configuration and the commands name a chat."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from hydrant.domain.errors import HydrantError
from hydrant.domain.inbox import Address
from hydrant.domain.sessions import chat_session, named_session

_FORMS = "telegram:CHAT, telegram:CHAT:TOPIC, discord:CHANNEL, BOT:CHAT or session:NAME"
_IDS = {"telegram": r"-?[1-9][0-9]{0,19}(:[1-9][0-9]{0,19})?", "discord": r"[1-9][0-9]{0,19}"}


class Place(NamedTuple):
    session: str
    to: Address | None  # None: people read the session's feed

    @property
    def is_shared(self) -> bool:
        """For a chat that is only named. Just Telegram's ids show that one is private."""
        return bool(self.to and (self.to.channel != "telegram" or self.to.chat.startswith("-")))


def place_of(written: str, agent: str, platforms: Mapping[str, str]) -> Place:
    """`platforms` has that of each of the agent's bots, by its name."""
    kind, _, rest = written.partition(":")
    if kind == "session":
        return Place(named_session(agent, rest), None)
    bots = [kind] if kind in platforms else [bot for bot in platforms if platforms[bot] == kind]
    if not bots and kind in _IDS:
        raise HydrantError(f"The agent {agent} has no {kind.title()} bot.")
    if len(bots) > 1:
        raise HydrantError(f"There are several {kind.title()} bots, so name one, as in {bots[0]}:{rest}.")
    if not bots or not re.fullmatch(_IDS[platform := platforms[bots[0]]], rest):
        raise HydrantError(f"{written[:80]!r} names no chat. Write {_FORMS}, with numeric ids.")
    chat, _, topic = rest.partition(":")
    return Place(chat_session(agent, platform, bots[0], rest), Address(platform, bots[0], chat, topic))
