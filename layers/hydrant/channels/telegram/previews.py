"""A turn at work: a draft in a private chat, and elsewhere a silent message that is edited."""

import html
from functools import partial

from telegram import InlineKeyboardButton, InlineKeyboardMarkup
from telegram.error import BadRequest

from hydrant.channels import markdown
from hydrant.channels.telegram.api import LIMIT, NO_PREVIEW, BotApi, Unfit, place, translated
from hydrant.domain.inbox import Address
from hydrant.domain.sessions import derived_id
from hydrant.ports.channels import Preview, Refused, Shown, Unconfirmed

# A chat takes about one message a second, and a group 20 a minute, of which the answer needs some.
_DRAFT_SECONDS = 0.5
_PRIVATE_SECONDS = 1.2
_GROUP_SECONDS = 4
_STATUS_ROOM = 600
_STOP = InlineKeyboardMarkup([[InlineKeyboardButton("Stop", callback_data="/stop")]])


async def show(api: BotApi, to: Address, preview: Preview) -> Shown:
    text = markdown.tail(preview.text, LIMIT - _STATUS_ROOM)
    status = f"\N{GEAR} {preview.status}" if preview.status else ""
    is_private = int(to.chat) > 0
    if is_private and not preview.handle:
        try:
            await _draft(api, to, preview.turn, text, status)
        except Unfit:
            pass
        else:
            return Shown("", _DRAFT_SECONDS if text or status else 0)
    if not (text or status or preview.handle):
        with translated():
            await api.bot.send_chat_action(**place(to), action="typing")
        return Shown("", 0)
    handle = await _message(api, to, preview.handle, text, status or ("" if text else "Thinking…"))
    return Shown(handle, _PRIVATE_SECONDS if is_private else _GROUP_SECONDS)


async def _draft(api: BotApi, to: Address, turn: str, text: str, status: str) -> None:
    """Telegram drops it after 30 seconds, or when a message comes. An empty one shows thinking."""
    draft = {**place(to), "draft_id": int(derived_id(turn)[:7], 16) + 1}
    line = status and f"`{status.replace('`', chr(39))}`"

    async def rich() -> None:
        content = {"markdown": _joined(text and markdown.to_rich(text), line)}
        await api.newer("sendRichMessageDraft", **draft, rich_message=content, can_stop=True)

    async def simple() -> None:
        await api.bot.send_message_draft(
            **draft, text=_html(text, status), parse_mode="HTML", api_kwargs={"can_stop": True}
        )

    await api.first_taken(*[("sendRichMessageDraft", rich)] * bool(text), ("sendMessageDraft", simple))


async def put(
    api: BotApi,
    to: Address,
    handle: str,
    content: str,
    mode: str | None = None,
    buttons: InlineKeyboardMarkup | None = None,
) -> str:
    """Edit the message `handle`, or send a silent one."""
    if not handle:
        sent = await api.bot.send_message(
            **place(to),
            text=content,
            parse_mode=mode,
            link_preview_options=NO_PREVIEW,
            reply_markup=buttons,
            disable_notification=True,
        )
        return str(sent.message_id)
    try:
        await api.bot.edit_message_text(
            content, to.chat, int(handle), None, mode, buttons, link_preview_options=NO_PREVIEW
        )
    except BadRequest as error:
        if "not modified" not in error.message:
            raise
    return handle


async def _message(api: BotApi, to: Address, handle: str, text: str, status: str) -> str:
    show = partial(put, api, to, handle, buttons=_STOP)
    try:
        return await api.first_taken(
            ("sendMessage", partial(show, _html(text, status), "HTML")),
            ("sendMessage", lambda: show(_joined(text and markdown.to_plain(text), status))),
        )
    except Unconfirmed:
        if handle:
            raise
        raise Refused("a second preview could stand beside the first") from None


def _html(text: str, status: str) -> str:
    return _joined(text and markdown.to_html(text), status and f"<i>{html.escape(status, quote=False)}</i>")


def _joined(text: str, status: str) -> str:
    return "\n\n".join(filter(None, (text, status)))
