"""The right to work on a session. Every write is fenced by a token unique to one acquisition."""

import secrets
import time
from typing import Self

from hydrant.domain.errors import BackendError
from hydrant.domain.records import stamp
from hydrant.domain.sessions import agent_of
from hydrant.ports.table import AnyOf, Below, Condition, ConditionFailed, Equals, Missing, Row, Table, Update
from hydrant.sessions import keys


class LeaseLost(BackendError):
    def __init__(self) -> None:
        super().__init__("Another worker has taken over this session.")


class Lease:
    def __init__(self, table: Table, session: str, seconds: float) -> None:
        self._table = table
        self._seconds = seconds
        self._token = secrets.token_hex(16)
        self._until = 0.0
        self._seen: list[str] = []
        self._taken: set[str] = set()
        self.session = session
        self.letting_go = False  # its release may have taken effect already
        self.erasures: list[str] = []  # the orders that wait, as last seen
        self.head: Row = {}  # as it was when the lease was acquired

    async def acquire(self) -> Self | None:
        """None if another worker holds it. Each acquisition counts as an attempt until work is stored."""
        now = time.time()
        # The holder's own token passes too, in case the first try of this very request went through.
        free = AnyOf((Missing("lease"), Below("lease_until", _ms(now)), Equals("lease", self._token)))
        self._until = now + self._seconds
        taken = {**stamp(agent_of(self.session)), "lease": self._token, "lease_until": _ms(self._until)}
        try:
            self.head = await self._table.update(
                Update(keys.head(self.session), set=taken, add={"attempts": 1}, when=free)
            )
        except ConditionFailed:
            return None
        self._saw(self.head)
        return self

    @property
    def fence(self) -> Condition:
        return Equals("lease", self._token)

    @property
    def left(self) -> float:
        return self._until - time.time()

    @property
    def pending(self) -> list[str]:
        """The front of the inbox as last seen. A read may be older than a take, hence the filter."""
        return [item for item in self._seen if item not in self._taken]

    def took(self, item: str) -> None:
        self._taken.add(item)

    async def look(self) -> None:
        head = await self._table.get(keys.head(self.session)) or {}
        if head.get("lease") != self._token:
            raise LeaseLost
        self._saw(head)

    async def renew(self) -> None:
        await self._hold_until(time.time() + self._seconds)

    async def forfeit(self) -> None:
        """Let the lease run out now, as a worker does that is shut down in mid-step."""
        await self._hold_until(0)

    async def _hold_until(self, until: float) -> None:
        try:
            update = Update(keys.head(self.session), set={"lease_until": _ms(until)}, when=self.fence)
            self._saw(await self._table.update(update))
        except ConditionFailed:
            raise LeaseLost from None
        self._until = until

    def _saw(self, head: Row) -> None:
        self._seen, self.erasures = head.get("inbox", []), head.get("erasures", [])


def _ms(seconds: float) -> int:
    return int(seconds * 1000)
