"""A command that asks a question gets the person's next message, in place of the model."""

import time

from hydrant.domain.events import FormShown
from hydrant.domain.inbox import Command, Item, Message


def answer_to(form: FormShown | None, item: Item) -> Item:
    if not (form and isinstance(item, Message)) or item.person != form.person or item.shared:
        return item
    if time.time() >= form.until:
        return item
    return Command(
        item.id, item.text or item.quoted, item.sender, item.reply_to, item.rights, name=form.command
    )
