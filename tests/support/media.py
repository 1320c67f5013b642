"""Small real files, and the whole logic with a chat that has attachments to fetch."""

import io
import secrets
import time
from dataclasses import replace

from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from hydrant.agent.registry import Registry
from hydrant.domain import events as ev
from hydrant.domain.inbox import Attachment, Message
from hydrant.domain.sessions import folder_of
from hydrant.wiring.runtime import BUILT_IN, Runtime
from tests.support.agent import CHAT, OWNER, SESSION, Agent, MemoryChat


def picture(colour="red", size=(40, 30), kind="PNG", mode="RGB", **options):
    Image.new(mode, size, colour).save(out := io.BytesIO(), kind, **options)
    return out.getvalue()


def pdf(text, pages=1, password=None):
    def named(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer = PdfWriter()
    font = named(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for _ in range(pages):
        page, drawing = writer.add_blank_page(200, 200), DecodedStreamObject()
        drawing.set_data(f"BT /F 12 Tf 20 100 Td ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = named(Font=named(F=font))
        page.replace_contents(drawing)
    if password:
        writer.encrypt(password)
    writer.write(out := io.BytesIO())
    return out.getvalue()


class FileChat(MemoryChat):
    def __init__(self):
        super().__init__()
        self.held = {}  # by source: bytes, or the outcomes of the next attempts
        self.fetched = []

    async def fetch(self, attachment, limit):
        self.fetched.append(attachment.name)
        held = self.held[attachment.source]
        if isinstance(outcome := held.pop(0) if isinstance(held, list) else held, Exception):
            raise outcome
        return outcome


class MediaAgent(Agent):
    """Its model is a `ModelServer`."""

    def __init__(self, home, model, sandboxes=None, tools=(), **settings):
        super().__init__(home, None, models={"main": model}, **settings)
        self.chat, local = FileChat(), self.local
        if sandboxes:
            self.backend = local.backend = replace(local.backend, sandboxes=sandboxes, slowest_poll=0.1)
        registry = Registry().load(BUILT_IN)
        registry.add_channel(CHAT.channel, lambda services: self.chat)
        for tool in tools:
            registry.add_tool(tool)
        self.runtime = local.runtime = Runtime(
            local.config, local.backend, local.references, registry=registry
        )

    def file(self, name, data, kind="document", **more):
        self.chat.held[source := secrets.token_hex(4)] = data
        return Attachment(kind, name, source=source, **more)

    async def post(self, text, *files, sender="telegram:1", to=CHAT, **more):
        message = Message(secrets.token_hex(4), text, sender, to, OWNER, attachments=files, **more)
        await self.runtime.inbox.send(SESSION, message)
        return message.id

    async def say(self, text, *files, **more):
        return await self.answer(await self.post(text, *files, **more))

    async def album(self, *captioned):
        timing = {"steers": True, "sent_at": time.time(), "more_until": time.time() + 1}
        turns = [await self.post(caption, file, **timing) for caption, file in captioned]
        return await self.answer(turns[0])

    async def answer(self, turn):
        seen = 0
        while True:
            for entry in await self.runtime.feed.entries(SESSION, seen, wait=60):
                seen = entry.seq
                if isinstance(reply := entry.event, ev.Reply) and reply.ending and reply.turn == turn:
                    await self._pump.settle()
                    return reply.text

    async def blobs(self):
        keys = await self.backend.blobs.under(folder_of(SESSION))
        return {key: await self.backend.blobs.get(key) for key in keys}
