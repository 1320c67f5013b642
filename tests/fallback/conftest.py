import time

import pytest

from tests.support.chatgpt_server import ChatGPTServer
from tests.support.moto_server import moto, resources

__all__ = ["moto", "resources"]


class Clock:
    def __init__(self):
        self._real, self._ahead = time.time, 0

    def __call__(self):
        return self._real() + self._ahead

    def pass_by(self, seconds):
        self._ahead += seconds


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(time, "time", clock := Clock())
    return clock


@pytest.fixture
def openai():
    with ChatGPTServer() as server:
        yield server
