"""The SDK's OAuth records as rows. They are sealed under a key that is kept with the agent's secrets."""

import secrets
import time

from mcp.client.oauth import StoredTokens, StoreKey
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from hydrant.domain.records import stamp
from hydrant.domain.redaction import conceal, release
from hydrant.domain.secrets import mcp_secret
from hydrant.ports.backend import Backend
from hydrant.ports.mcp import token_partition
from hydrant.ports.table import ConditionFailed, Delete, Equals, Key, Missing, Put, Row

# By row. Tokens that were replaced are void, and would slow a process that runs for months.
_concealed: dict[Key, set[str]] = {}


class Tokens:
    """The SDK locks a record with `compare_and_set` while it spends a refresh token."""

    def __init__(self, backend: Backend, agent: str, server: str) -> None:
        self._backend = backend
        self._agent = agent
        self._partition = token_partition(agent, server)

    async def get(self, key: StoreKey, /) -> str | None:
        return await self._opened(key, await self._backend.table.get(self._key(key)))

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        table, place = self._backend.table, self._key(key)
        row = await table.get(place)
        if await self._opened(key, row) != expected:
            return False
        unchanged = Equals("revision", row["revision"]) if row else Missing()
        try:
            if value is None:
                await table.write(Delete(place, when=unchanged))
            else:
                await table.write(Put(place, await self._sealed(value, ttl), when=unchanged))
                self._conceal(key, value)
        except ConditionFailed:
            return False
        return True

    async def _sealed(self, value: str, ttl: int | None) -> Row:
        while not (box := await self._box()):
            await self._backend.secrets.add(self._key_name, secrets.token_hex(SecretBox.KEY_SIZE))
        row: Row = {"sealed": bytes(box.encrypt(value.encode())), "revision": secrets.token_hex(8)}
        return stamp(self._agent) | row | ({"expires": int(time.time()) + ttl} if ttl else {})

    async def _opened(self, key: StoreKey, row: Row | None) -> str | None:
        """What another key has sealed counts as absent, so that a new sign-in can take its place."""
        if not row or row.get("expires", float("inf")) <= time.time() or not (box := await self._box()):
            return None
        try:
            value = box.decrypt(row["sealed"]).decode()
        except CryptoError:
            return None
        self._conceal(key, value)
        return value

    def _conceal(self, key: StoreKey, value: str) -> None:
        if key.kind == "tokens" and (tokens := StoredTokens.model_validate_json(value).tokens):
            current = {conceal(each) for each in (tokens.access_token, tokens.refresh_token) if each}
            for void in _concealed.get(self._key(key), current) - current:
                release(void)
            _concealed[self._key(key)] = current

    async def _box(self) -> SecretBox | None:
        written = await self._backend.secrets.get(self._key_name)
        return SecretBox(bytes.fromhex(conceal(written))) if written else None

    @property
    def _key_name(self) -> str:
        return mcp_secret(self._agent, "key")

    def _key(self, key: StoreKey) -> Key:
        return Key(self._partition, str(key))
