"""Keeps an access token fresh. A refresh token works once, so only who holds the row's claim spends it."""

import asyncio
import contextlib
import secrets
import time

from hydrant.domain.errors import BackendError
from hydrant.ports.models import ModelError
from hydrant.providers.chatgpt import oauth
from hydrant.providers.chatgpt.store import SignIn, Store, Tokens

CLAIM_SECONDS = 3 * oauth.SECONDS
_EARLY_SECONDS = 180
_KEEP_SECONDS = 60  # so that a turn reads nothing, and a sign-out still reaches every worker
_LOOK_SECONDS = 0.25
_SAVE_PAUSES = (0.5, 2)
_SPENT = (
    "invalid_grant",
    "invalid_refresh_token",
    "token_expired",
    "refresh_token_expired",
    "refresh_token_invalidated",
    "refresh_token_reused",
)
SIGN_IN = "an owner must run `hydrant login chatgpt`, with --remote for a deployment"


class Access:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = asyncio.Lock()
        self._kept: Tokens | None = None
        self._kept_until = 0.0
        self._unsaved: tuple[SignIn, str, Tokens] | None = None

    async def tokens(self, refused: str = "") -> Tokens:
        """`refused` is an access token that the service has just turned down."""
        async with self._lock:
            if not self._kept or self._kept.access == refused or time.time() >= self._kept_until:
                self._kept = None
                self._kept = await self._current(refused)
                self._kept_until = min(time.time() + _KEEP_SECONDS, self._kept.expires - _EARLY_SECONDS)
            return self._kept

    async def _current(self, refused: str) -> Tokens:
        await self._save()
        renewed = False
        while True:
            seen = await self._store.read()
            if not (tokens := seen.tokens):
                why = f"the ChatGPT sign-in has ended ({seen.ended})" if seen.ended else "nobody is signed in"
                raise ModelError("denied", f"{why}, so {SIGN_IN}")
            left = 0 if tokens.access == refused else tokens.expires - time.time()
            if left > _EARLY_SECONDS or renewed:
                return tokens
            claim = secrets.token_hex(8)
            if seen.claimed_until < time.time() and await self._store.claim(seen, claim, CLAIM_SECONDS):
                try:
                    await self._renew_through_a_stop(seen, claim, tokens)
                except ModelError:
                    if left > oauth.SECONDS:
                        return tokens
                    raise
                renewed = True
            elif left > oauth.SECONDS:
                return tokens
            else:
                await asyncio.sleep(_LOOK_SECONDS)

    async def _renew_through_a_stop(self, seen: SignIn, claim: str, tokens: Tokens) -> None:
        """Once the request is out, its answer is the only copy of the sign-in."""
        renewing = asyncio.create_task(self._renew(seen, claim, tokens))
        try:
            await asyncio.shield(renewing)
        except asyncio.CancelledError:
            # Waited for, since a Lambda is frozen when its invocation ends.
            with contextlib.suppress(ModelError, BackendError):
                await asyncio.shield(renewing)
            raise

    async def _renew(self, seen: SignIn, claim: str, tokens: Tokens) -> None:
        try:
            new = await oauth.refresh(tokens)
        except oauth.Unanswered as error:
            await self._store.give_up(claim)
            raise ModelError("unavailable", f"the ChatGPT sign-in could not be renewed, as {error}") from None
        except oauth.Refused as error:
            await self._store.give_up(claim, ended=str(error) if str(error) in _SPENT else "")
            if str(error) not in _SPENT:
                advice = f"the ChatGPT sign-in was not renewed ({error}), so {SIGN_IN}"
                raise ModelError("denied", advice) from None
        else:
            self._store.conceal(new)
            self._unsaved = seen, claim, new
            for pause in _SAVE_PAUSES:
                with contextlib.suppress(BackendError):
                    return await self._save()
                await asyncio.sleep(pause)
            await self._save()

    async def _save(self) -> None:
        """Tokens that the table would not take stay here, for this process's next call."""
        if unsaved := self._unsaved:
            await self._store.renew(*unsaved)
            self._unsaved = None
