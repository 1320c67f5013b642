"""Named secret values. A name is up to 200 letters, digits, `_`, `.` and `-`; a value up to 4,096 bytes."""

from typing import Protocol


class Secrets(Protocol):
    at_hand: bool  # every process may read them all, and that takes no round trip

    async def get(self, name: str) -> str | None: ...

    async def put(self, name: str, value: str) -> None: ...

    async def add(self, name: str, value: str) -> bool:
        """Store it unless there is one, and return whether it was stored. Of two at once, one wins."""

    async def delete(self, name: str) -> bool:
        """Return whether there was such a secret."""

    async def names(self) -> list[str]:
        """Sorted."""

    async def values(self) -> dict[str, str]:
        """All of them by name, as they are now."""
