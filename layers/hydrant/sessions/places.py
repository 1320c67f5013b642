"""Finds a chat by its name, and the chats in which an owner can be reached."""

import re
from typing import TYPE_CHECKING

from hydrant.config.places import Place, place_of
from hydrant.config.schema import Config
from hydrant.domain.inbox import Address, Notice, Origin
from hydrant.domain.sessions import agent_of, derived_id, named_session
from hydrant.sessions.roster import stored_roster

if TYPE_CHECKING:
    from hydrant.agent.context import Services

# The session for what no owner's chat can take.
NOTICES = "notices"


def find(config: Config, agent: str, written: str) -> Place:
    return place_of(written, agent, config.platforms_of(agent))


async def owners_chats(services: "Services", agent: str) -> list[Place]:
    """The likeliest first. There is always one."""
    config, fallback = services.config, named_session(agent, NOTICES)
    claimed = (await stored_roster(services.backend.table).read()).owners
    places = []
    for owner in (*config.owners, *claimed):
        platform, _, user = re.sub(r"\s", "", owner).lower().partition(":")
        for bot in (bot for bot, its in config.platforms_of(agent).items() if its == platform):
            # Only Discord knows the id of its private chat with a user.
            direct = Place(fallback, Address(platform, bot, reader=user))
            places.append(find(config, agent, f"{bot}:{user}") if platform == "telegram" else direct)
    return [*places, Place(fallback, None)]


async def tell_an_owner(services: "Services", chat: str, once: str, text: str, sender: str) -> None:
    """For what `chat` would not take. `once` names it, and `sender` is the person with whom it is erased."""
    name = f"undelivered-{derived_id(chat, once)}"
    for session, to in await owners_chats(services, agent_of(chat)):
        if session != chat or not to:
            notice = Notice(name, text, Origin(name, to), source=chat, sender=sender, untrusted=True)
            await services.inbox.send(session, notice)
            return
