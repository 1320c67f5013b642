"""An event loop whose clock jumps to the next timer, so that hours of waiting take no time."""

import asyncio
import functools
import selectors
from unittest import mock

START = 1_800_000_000  # 2027-01-15 08:00 UTC


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.now = 0.0
        loop = self

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                assert timeout is not None, "every task waits for ever"
                # As on a real clock, no two turns of the loop see the same instant.
                loop.now += timeout + 1e-5
                return super().select(0)

        super().__init__(Selector())

    def time(self):
        return self.now

    def run_in_executor(self, executor, function, *arguments):
        """At once, since the clock would race on while a thread works."""

        async def inline():
            return function(*arguments)

        return self.create_task(inline())


def run(coroutine):
    loop = _Loop()
    with (
        mock.patch("time.time", lambda: START + loop.now),
        mock.patch("time.monotonic", loop.time),
        asyncio.Runner(loop_factory=lambda: loop) as runner,
    ):
        return runner.run(coroutine)


def in_virtual_time(test):
    @functools.wraps(test)
    def plain(*arguments, **fixtures):
        return run(test(*arguments, **fixtures))

    return plain
