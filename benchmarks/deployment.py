"""A pushed stack on moto, with a Telegram bot, whose functions are the real handlers."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.agents import Hydrant
from benchmarks.model import ANSWER
from tests.aws.stack import Stack
from tests.support.moto_server import MotoServer
from tests.support.telegram_server import TelegramServer


@dataclass(frozen=True)
class Deployment:
    stack: Stack
    telegram: TelegramServer

    def webhook(self, text: str = "Hello") -> None:
        status, body = self.stack["telegram"].request(*self.telegram.update(text))
        if status != 200:
            raise RuntimeError(f"The webhook failed: {body}")

    def worker(self) -> None:
        self.telegram.messages.clear()
        self.stack.work()
        if self.telegram.texts != [ANSWER]:
            raise RuntimeError(f"The turn failed: {self.telegram.texts}")

    def make_cold(self) -> None:
        self.stack.close()
        self.stack.functions.clear()


@contextlib.contextmanager
def deployed(ours: Hydrant, moto: MotoServer) -> Iterator[Deployment]:
    stack = Stack(moto, moto.create_resources(), ours.home)
    with TelegramServer() as telegram, contextlib.closing(stack):
        stack.configure(**ours.config, bots=telegram.bots, owners=[telegram.owner])
        stack.push(**telegram.env)
        yield Deployment(stack, telegram)
