"""The calls to OpenAI's authorisation server. No message quotes a token or a code."""

import asyncio
import contextlib
import re
import time
from collections.abc import Mapping
from typing import Any

import httpx2
import msgspec

from hydrant.domain.errors import HydrantError
from hydrant.domain.records import Record
from hydrant.providers.chatgpt.store import Tokens
from hydrant.providers.failures import from_connection
from hydrant.providers.streaming import Json
from hydrant.providers.transport import http_client

PLAN_SCOPE = "chatgpt.tokens.use.direct"
SECONDS = 20
_REVOKE_PAUSES = (0, 0.5, 2)


class Unanswered(HydrantError):
    """It may work later. The message is a clause."""


class Refused(HydrantError):
    """The message is OAuth's code for the reason."""


class Grant(Record, frozen=True):
    access_token: str
    expires_in: float = 3600
    refresh_token: str = ""
    id_token: str = ""
    scope: str | None = None

    @property
    def expires(self) -> float:
        return time.time() + self.expires_in


async def grant(auth_url: str, api_url: str, client: str, form: Mapping[str, str]) -> Grant:
    form = {**form, "client_id": client, "resource": api_url}
    response = await _call(f"{auth_url}/api/accounts/oauth/token", form)
    try:
        return msgspec.json.decode(response.content, type=Grant, strict=False)
    except msgspec.DecodeError:
        raise Unanswered(f"{response.url.host} sent no tokens") from None


async def refresh(tokens: Tokens) -> Tokens:
    form = {"grant_type": "refresh_token", "refresh_token": tokens.refresh}
    new = await grant(tokens.auth_url, tokens.api_url, tokens.client, form)
    return msgspec.structs.replace(
        tokens, access=new.access_token, refresh=new.refresh_token or tokens.refresh, expires=new.expires
    )


async def revoke(tokens: Tokens) -> bool:
    """Return whether it was confirmed."""
    form = {"token": tokens.refresh, "token_type_hint": "refresh_token", "client_id": tokens.client}
    with contextlib.suppress(Refused):
        for pause in _REVOKE_PAUSES:
            await asyncio.sleep(pause)
            with contextlib.suppress(Unanswered):
                await _call(await endpoint(tokens.auth_url, "revocation_endpoint"), form)
                return True
    return False


async def endpoint(auth_url: str, name: str) -> str:
    url = (await document(f"{auth_url}/.well-known/openid-configuration")).get(name)
    if not (isinstance(url, str) and url.startswith(f"{auth_url}/")):
        raise Unanswered(f"{auth_url} names no {name} of its own")
    return url


async def document(url: str, access: str = "") -> Json:
    return _object(await _call(url, access=access))


def error_code(written: Any) -> str:
    return (
        written
        if isinstance(written, str) and re.fullmatch(r"[a-z0-9_]{1,64}", written)
        else "no reason given"
    )


async def _call(url: str, form: Mapping[str, str] | None = None, access: str = "") -> httpx2.Response:
    headers = {"accept": "application/json", "user-agent": "hydrant"}
    headers |= {"authorization": f"Bearer {access}"} if access else {}
    try:
        async with asyncio.timeout(SECONDS), http_client(url) as http:
            response = await http.request("POST" if form else "GET", url, data=form, headers=headers)
    except httpx2.RequestError as error:
        raise Unanswered(str(from_connection(error, error.request))) from None
    except TimeoutError:
        raise Unanswered(f"{httpx2.URL(url).host} took too long") from None
    if response.is_success:
        return response
    reason = _object(response).get("error")
    if reason and response.status_code in (400, 401, 403):
        raise Refused(error_code(reason.get("code") if isinstance(reason, dict) else reason))
    raise Unanswered(f"{response.url.host} answered HTTP {response.status_code}")


def _object(response: httpx2.Response) -> Json:
    try:
        return msgspec.json.decode(response.content, type=Json)
    except msgspec.DecodeError:
        return {}
