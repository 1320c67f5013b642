"""Run a batch of children, a few at a time, then join them. Only references pass through."""

from typing import Protocol


class FanOutSteps(Protocol):
    """What a fan-out calls, each at least once."""

    async def start_child(self, batch: str, index: int, token: str) -> bool:
        """True if the child is over already, so that the caller must `finish` its token."""

    async def join(self, batch: str) -> None:
        """Every child has finished, failed to start or run out of time."""


class FanOut(Protocol):
    async def start(self, batch: str, children: int, timeout: int) -> None:
        """`batch` is up to 64 letters and digits. Starting it again changes nothing.

        Each child has `timeout` seconds from its own start.
        """

    async def finish(self, token: str) -> None:
        """The child that was given this token is done. A used or timed-out token is no error."""
