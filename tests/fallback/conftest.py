import time

import pytest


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
