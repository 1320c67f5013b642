"""The sign-in as one row of the table. Its tokens are sealed under a key that is kept with the secrets."""

import contextlib
import secrets
import time
import uuid
from collections import deque

import msgspec
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from hydrant.domain.errors import ConfigError
from hydrant.domain.records import Record, encode, stamp
from hydrant.domain.redaction import conceal, release
from hydrant.domain.secrets import LOGIN_KEY
from hydrant.domain.sessions import EVERY_AGENT
from hydrant.ports.secrets import Secrets
from hydrant.ports.table import AllOf, AnyOf, Below, ConditionFailed, Equals, Key, Missing, Table, Update

_ROW = Key("login", "chatgpt")
_CONCEALED = 16


class Tokens(Record, frozen=True):
    """With the two services that they may be sent to, whatever the configuration says later."""

    access: str
    refresh: str
    expires: float
    auth_url: str
    api_url: str
    client: str


class SignIn(Record, frozen=True):
    host: str = ""
    client: str = ""  # the registration, which outlives a sign-out
    subject: str = ""
    email: str = ""
    tokens: Tokens | None = None
    ended: str = ""  # why there are none
    revision: str = ""  # changes with the tokens
    claim: str = ""
    claimed_until: int = 0


class Store:
    def __init__(self, table: Table, secrets: Secrets) -> None:
        self._table = table
        self._secrets = secrets
        self._box: SecretBox | None = None
        self._concealed: deque[str] = deque()

    async def read(self) -> SignIn:
        row = await self._table.get(_ROW) or {}
        found = msgspec.convert(row, SignIn)
        if found.ended or "sealed" not in row:
            return found
        try:
            tokens = msgspec.json.decode(await self._open(row["sealed"]), type=Tokens)
        except (CryptoError, ConfigError):
            return msgspec.structs.replace(found, ended=f"the secret {LOGIN_KEY} was removed or replaced")
        self.conceal(tokens)
        return msgspec.structs.replace(found, tokens=tokens)

    def conceal(self, tokens: Tokens) -> None:
        """Those of many hours ago are void, and would slow a process that runs for months."""
        self._concealed += (conceal(t) for t in (tokens.access, tokens.refresh) if t not in self._concealed)
        while len(self._concealed) > _CONCEALED:
            release(self._concealed.popleft())

    async def prepare(self) -> SignIn:
        """Make what a first sign-in needs: this host's lasting id, and the key."""
        if not await self._secrets.get(LOGIN_KEY):
            await self._secrets.put(LOGIN_KEY, secrets.token_hex(SecretBox.KEY_SIZE))
        await self._key()
        with contextlib.suppress(ConditionFailed):
            fields = stamp(EVERY_AGENT) | {"host": uuid.uuid4().urn}
            await self._table.write(Update(_ROW, set=fields, when=Missing("host")))
        return await self.read()

    async def register(self, client: str) -> None:
        with contextlib.suppress(ConditionFailed):
            await self._table.write(Update(_ROW, set={"client": client}, when=Missing("client")))

    async def sign_in(self, tokens: Tokens, subject: str, email: str) -> None:
        fields = {"client": tokens.client, "subject": subject, "email": email}
        await self._table.write(await self._saving(tokens, secrets.token_hex(8), fields))

    async def sign_out(self) -> None:
        gone = ("sealed", "ended", "claim", "claimed_until")
        await self._table.write(Update(_ROW, set={"revision": secrets.token_hex(8)}, remove=gone))

    async def claim(self, seen: SignIn, claim: str, seconds: int) -> bool:
        """Become the only one who may spend the refresh token that was seen."""
        now = int(time.time())
        free = AnyOf((Missing("claim"), Equals("claim", claim), Below("claimed_until", now)))
        unchanged = AllOf((Equals("revision", seen.revision), Missing("ended"), free))
        return await self._done(
            Update(_ROW, set={"claim": claim, "claimed_until": now + seconds}, when=unchanged)
        )

    async def give_up(self, claim: str, ended: str = "") -> None:
        """The revision stays, so that a slow worker who did get new tokens can still store them."""
        gone = ("claim", "claimed_until", *(["sealed"] if ended else []))
        fields = {"ended": ended} if ended else {}
        await self._done(Update(_ROW, set=fields, remove=gone, when=Equals("claim", claim)))

    async def renew(self, seen: SignIn, claim: str, tokens: Tokens) -> bool:
        """False if somebody has signed in or out meanwhile. Safe to repeat."""
        unchanged = AnyOf((Equals("revision", seen.revision), Equals("revision", claim)))
        return await self._done(
            msgspec.structs.replace(await self._saving(tokens, claim, {}), when=unchanged)
        )

    async def _saving(self, tokens: Tokens, revision: str, fields: dict[str, str]) -> Update:
        sealed = bytes((self._box or await self._key()).encrypt(encode(tokens)))
        stored: dict[str, str | bytes] = {**fields, "sealed": sealed, "revision": revision}
        return Update(_ROW, set=stored, remove=("ended", "claim", "claimed_until"))

    async def _open(self, sealed: bytes) -> bytes:
        if self._box:
            with contextlib.suppress(CryptoError):  # a later sign-in may have made another key
                return self._box.decrypt(sealed)
        return (await self._key()).decrypt(sealed)

    async def _key(self) -> SecretBox:
        try:
            self._box = SecretBox(bytes.fromhex(conceal(await self._secrets.get(LOGIN_KEY) or "")))
        except ValueError:
            raise ConfigError(f"The secret {LOGIN_KEY} is not one that Hydrant made. Remove it.") from None
        return self._box

    async def _done(self, update: Update) -> bool:
        try:
            await self._table.write(update)
        except ConditionFailed:
            return False
        return True
