"""Replies to Telegram: rich text with HTML and plain text to fall back on, and files."""

import contextlib
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from telegram import InlineKeyboardButton, InlineKeyboardMarkup, InputFile, ReplyParameters

from hydrant.agent.commands import ChatCommand
from hydrant.channels import markdown as formats
from hydrant.channels.parts import label, labelled, room_in, split_for
from hydrant.channels.telegram import previews
from hydrant.channels.telegram.api import LIMIT, NO_PREVIEW, BotApi, Moved, place, translated
from hydrant.channels.telegram.updates import KINDS
from hydrant.domain.inbox import Address, Attachment, File
from hydrant.ports.channels import Part, Preview, Refused, Shown, TryLater, Unconfirmed

_BUTTONS_IN_A_ROW = 2
_CAPTION_LIMIT = 1024
_PHOTO_TYPES = ("image/jpeg", "image/png", "image/webp")
_MOST_PHOTO_BYTES = 10 * 2**20
_MOST_FILE_BYTES = 50 * 2**20

_Form = tuple[str, Callable[[], Awaitable[Any]]]


class TelegramChannel:
    def __init__(self, token: str, api_url: str) -> None:
        self._api = BotApi(token, api_url)
        self._bot = self._api.bot

    def split(self, text: str, markdown: bool = False) -> list[str]:
        """A rich message could hold more, but each part must fit every form that it can fall back on."""
        return (formats.chunks(text, room_in(LIMIT)) if markdown else []) or split_for(text, LIMIT)

    async def send(self, to: Address, part: Part) -> None:
        if to.pressed and part.reply.settles and part.index == 0:
            await _tidy(self._bot.edit_message_reply_markup(to.chat, int(to.pressed)))
        # An edit would notify nobody and stand above later messages. Deleting is safe to repeat.
        if part.replaces:
            await _tidy(self._bot.delete_message(to.chat, int(part.replaces)))
        try:
            await self._say(to, part)
        except Moved as moved:
            await self._say(Address(to.channel, to.bot, moved.chat), part)

    async def preview(self, to: Address, preview: Preview) -> Shown:
        return await previews.show(self._api, to, preview)

    async def put(self, to: Address, text: str, handle: str, key: str) -> str:
        with translated():
            return await previews.put(self._api, to, handle, text)

    async def fetch(self, attachment: Attachment, limit: int) -> bytes:
        return await self._api.download(attachment.source, attachment.size, limit)

    async def connect(self, url: str, secret: str, commands: Iterable[ChatCommand]) -> str:
        """Return the bot's username."""
        with translated():
            await self._bot.set_webhook(url, secret_token=secret, allowed_updates=KINDS)
            await self._bot.set_my_commands([(command.name, command.summary) for command in commands])
        return await self.username()

    async def username(self) -> str:
        with translated():
            return (await self._bot.get_me()).username or ""

    async def disconnect(self) -> None:
        with translated():
            await self._bot.delete_webhook(drop_pending_updates=True)

    async def close(self) -> None:
        await self._api.close()

    async def _say(self, to: Address, part: Part) -> None:
        question = ReplyParameters(int(to.pressed), allow_sending_without_reply=True) if to.pressed else None
        options = {**place(to), "reply_parameters": question, "reply_markup": _keyboard(part)}
        forms = self._file_forms(part, part.file, options) if part.file else self._text_forms(part, options)
        await self._api.first_taken(*forms)

    def _text_forms(self, part: Part, options: dict[str, Any]) -> list[_Form]:
        def rich() -> Awaitable[Any]:
            text = f"{label(part)}\n{formats.to_rich(part.text)}".lstrip("\n")
            return self._api.newer("sendRichMessage", **options, rich_message={"markdown": text})

        def simple(render: Callable[[str], str], mode: str | None = None) -> _Form:
            return "sendMessage", lambda: self._bot.send_message(
                **options,
                text=label(part) + render(part.text),
                parse_mode=mode,
                link_preview_options=NO_PREVIEW,
            )

        if not part.reply.markdown:
            return [simple(str)]
        # Markdown that shows nothing, such as an empty code block, is sent as it was written.
        plain = simple(lambda text: formats.to_plain(text).strip("\n") or text)
        return [("sendRichMessage", rich), simple(formats.to_html, "HTML"), plain]

    def _file_forms(self, part: Part, file: File, options: dict[str, Any]) -> list[_Form]:
        if len(part.data) > _MOST_FILE_BYTES:
            raise Refused(f"Telegram takes files of up to {_MOST_FILE_BYTES // 2**20} MB")
        caption = labelled(part)
        if len(pieces := split_for(caption, _CAPTION_LIMIT)) > 1:
            caption = f"{pieces[0]}…"

        def upload(method: str, call: Callable[..., Awaitable[Any]], field: str) -> _Form:
            content = {field: InputFile(part.data, file.name)}
            return method, lambda: call(**options, **content, caption=caption or None, read_timeout=60)

        document = upload("sendDocument", self._bot.send_document, "document")
        if file.mime in _PHOTO_TYPES and len(part.data) <= _MOST_PHOTO_BYTES:
            return [upload("sendPhoto", self._bot.send_photo, "photo"), document]
        if file.mime == "audio/ogg":
            return [upload("sendVoice", self._bot.send_voice, "voice"), document]
        return [document]


async def _tidy(call: Awaitable[object]) -> None:
    try:
        # Telegram refuses when the buttons or the message are gone already.
        with contextlib.suppress(Refused), translated():
            await call
    except Unconfirmed as error:
        raise TryLater(str(error)) from None


def _keyboard(part: Part) -> InlineKeyboardMarkup | None:
    if not (part.last and part.reply.buttons):
        return None
    keys = [InlineKeyboardButton(button.label, callback_data=button.command) for button in part.reply.buttons]
    return InlineKeyboardMarkup(
        [keys[at : at + _BUTTONS_IN_A_ROW] for at in range(0, len(keys), _BUTTONS_IN_A_ROW)]
    )
