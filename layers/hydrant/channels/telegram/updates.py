"""Reads the parts of a Telegram update that Hydrant uses."""

import re
import time
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from hydrant.channels.telegram import contents
from hydrant.domain.inbox import Address, Attachment, Command, Message
from hydrant.domain.sessions import derived_id
from hydrant.features.access.entries import SHARED_SENDERS
from hydrant.sessions.door import holds_secret, parse
from hydrant.sessions.mcp_entry import CUT_CHARACTERS

# What Telegram is asked to send. Any other kind of update is ignored.
KINDS = ("message", "callback_query", "stopped_message_generation")

_ANY_BOT = r"\w{1,29}bot"
# Nothing marks the last part of an album, of a batch of forwards or of a text that the client cut up.
_NEXT_PART_SECONDS = 1.5


class Update(Struct, frozen=True):
    update_id: int
    message: Any = None
    callback_query: Any = None
    stopped_message_generation: Any = None

    @property
    def id(self) -> str:
        return f"update-{self.update_id}"

    def read(self) -> "Press | Stopped | Incoming":
        """Raises `msgspec.ValidationError` for an edit and every other kind that is of no use."""
        return (
            msgspec.convert(self.callback_query, Press | None)
            or msgspec.convert(self.stopped_message_generation, Stopped | None)
            or msgspec.convert(self.message, Incoming)
        )


class _Chat(Struct, frozen=True):
    id: int
    title: str = ""


class _User(Struct, frozen=True):
    id: int
    is_bot: bool = False
    username: str = ""
    first_name: str = ""
    last_name: str = ""

    @property
    def person(self) -> str | None:
        identity = f"telegram:{self.id}"
        return None if self.is_bot or identity in SHARED_SENDERS else identity

    @property
    def name(self) -> str:
        return f"{self.first_name} {self.last_name}".strip() or self.username


class _Origin(Struct, frozen=True):
    sender_user: _User | None = None
    sender_user_name: str = ""
    sender_chat: _Chat | None = None
    chat: _Chat | None = None

    @property
    def name(self) -> str:
        chat = self.sender_chat or self.chat
        return self.sender_user.name if self.sender_user else chat.title if chat else self.sender_user_name


class _Entity(Struct, frozen=True):
    url: str = ""


class _Written(Struct, frozen=True, kw_only=True):
    """A message, or the one that it replies to, which may be in another chat."""

    user: _User | None = field(name="from", default=None)
    sender_chat: _Chat | None = None
    forward_origin: _Origin | None = None
    origin: _Origin | None = None
    text: str = ""
    caption: str = ""
    entities: tuple[_Entity, ...] = ()
    caption_entities: tuple[_Entity, ...] = ()
    forum_topic_created: Any = None

    @property
    def author(self) -> str:
        origin = self.forward_origin or self.origin or _Origin(None if self.sender_chat else self.user)
        return origin.name or (self.sender_chat and self.sender_chat.title) or "somebody"

    def told(self, text: str, note: str) -> str:
        """With the addresses that hide behind its words."""
        links = [f"[Link: {each.url}]" for each in self.entities + self.caption_entities if each.url]
        return "\n".join(filter(None, (note, text, *links)))

    def quote(self, how: str, fields: dict[str, Any], excerpt: str = "") -> contents.Content:
        content, text = contents.read(fields), self.text or self.caption
        if holds_secret(parse(Message("", text, ""))):
            return contents.Content(f"{how} {self.author}:\n[A secret, which is left out]")
        words = excerpt or self.told(text, content.note)
        return content._replace(note=words and f"{how} {self.author}:\n{words}")


class _Excerpt(Struct, frozen=True):
    text: str


class Place(Struct, frozen=True, kw_only=True):
    """Where a message is."""

    chat: _Chat
    message_id: int = 0
    message_thread_id: int | None = None
    is_topic_message: bool = False

    @property
    def is_shared(self) -> bool:
        return self.chat.id < 0

    def address(self, bot: str) -> Address:
        # Reply chains carry a thread id too, and Telegram refuses both that and General's id, 1.
        topic = self.is_topic_message and self.message_thread_id not in (None, 1)
        return Address("telegram", bot, str(self.chat.id), str(self.message_thread_id) if topic else "")


class Press(Struct, frozen=True):
    id: str
    user: _User = field(name="from")
    message: Place | None = None
    data: str = ""


class Stopped(Place, frozen=True, kw_only=True):
    """The stop button of a draft. It names no sender, but drafts exist only in private chats."""

    draft_id: int
    is_topic_message: bool = True

    @property
    def person(self) -> str | None:
        return None if self.is_shared else _User(self.chat.id).person


class Incoming(Place, frozen=True, kw_only=True):
    user: _User | None = field(name="from", default=None)
    sender_chat: _Chat | None = None
    forward_origin: Any = None
    reply_to_message: dict[str, Any] | None = None
    external_reply: dict[str, Any] | None = None
    quote: _Excerpt | None = None
    date: int = 0
    media_group_id: str = ""
    migrate_to_chat_id: int = 0
    migrate_from_chat_id: int = 0
    text: str = ""
    caption: str = ""

    @property
    def person(self) -> str | None:
        """None when Telegram does not say which person wrote it."""
        return self.user.person if self.user and not self.sender_chat else None

    @property
    def migration(self) -> tuple[int, int] | None:
        """The old id and the new. Telegram posts a service message in each of the two chats."""
        old, new = self.migrate_from_chat_id or self.chat.id, self.migrate_to_chat_id or self.chat.id
        return (old, new) if old != new and max(old, new) < 0 else None

    def album_id(self, back: int = 0) -> str:
        """An id from which that of the album's part before follows."""
        return f"album-{derived_id(self.media_group_id)[:12]}-{self.message_id - back}"

    def is_for(self, username: str) -> bool:
        """Whether it speaks to the bot. While the bot's name is unknown, any bot's name counts."""
        name, text = _name(username), "" if self.forward_origin else self.text or self.caption
        command = re.match(r"/\w+(@\w+)?(?!\S)", text)
        if command and command[1]:
            return bool(name.fullmatch(command[1]))
        if not self.is_shared or name.search(text):
            return True
        if answered := self._answered_bot():
            return bool(name.fullmatch(answered)) and not _name("").match(text)
        return bool(command)

    def message(self, update: Update, bot: str, username: str) -> Message | None:
        """None for a service message, such as a pin or a new member."""
        written, now = msgspec.convert(update.message, _Written), time.time()
        text = typed = self.text or self.caption
        if (greeting := _name(username).match(text)) and (rest := text[greeting.end() :].lstrip(",: \n")):
            text = rest
        message = Message(update.id, text, self.person or "", self.address(bot), shared=self.is_shared)
        attachments: tuple[Attachment, ...]
        if self.forward_origin:
            quoted, attachments = written.quote("Forwarded from", update.message)
            text = quoted and "[Forwarded a message]"
        elif isinstance(parse(message), Command):
            return message
        else:
            own, (quoted, theirs) = contents.read(update.message), self._quoted(username)
            text, attachments = written.told(text, own.note), own.attachments + theirs
        if not text:
            return None
        is_part = self.media_group_id or self.forward_origin or len(typed) >= CUT_CHARACTERS
        return replace(
            message,
            id=self.album_id() if self.media_group_id else update.id,
            text=text,
            speaker=self.user.name if self.user else "",
            quoted=quoted,
            attachments=attachments,
            steers=True,
            sent_at=now,
            more_until=now + _NEXT_PART_SECONDS if is_part else 0,
        )

    def _replied_to(self) -> _Written | None:
        replied = msgspec.convert(self.reply_to_message, _Written | None)
        # In a topic, every message counts as a reply to the one that opened it.
        return replied if replied and replied.forum_topic_created is None else None

    def _answered_bot(self) -> str:
        author = replied.user if (replied := self._replied_to()) and not replied.sender_chat else None
        return f"@{author.username}" if author and author.is_bot else ""

    def _quoted(self, username: str) -> contents.Content:
        excerpt = self.quote.text if self.quote else ""
        fields = self.external_reply or (self.reply_to_message if self._replied_to() else None)
        # In a group, a reply is simply how one talks to the bot, and the history has its words already.
        is_address = self.is_shared and not excerpt and _name(username).fullmatch(self._answered_bot())
        if not fields or is_address:
            return contents.Content()
        return msgspec.convert(fields, _Written).quote("In reply to", fields, excerpt)


def _name(username: str) -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<!\w)@(?:{re.escape(username) or _ANY_BOT})\b")
