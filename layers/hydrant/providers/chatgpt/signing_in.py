"""One attempt to sign in: the address for the browser, and what to make of the one that it comes back to."""

import base64
import hashlib
import secrets
from collections.abc import Mapping
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import jwt

from hydrant.domain.errors import HydrantError
from hydrant.providers.chatgpt import oauth
from hydrant.providers.chatgpt.store import SignIn, Store, Tokens

CALLBACK = "/auth/callback"
_REGISTRATION = "dynamic_agent_client"
_SCOPES = f"openid profile email offline_access resource.invoke {oauth.PLAN_SCOPE}"
_CLOCK_SKEW = 60


class Attempt:
    def __init__(self, known: SignIn, auth_url: str, api_url: str, port: int, *, consent: bool) -> None:
        """With a client in `known`, that account signs in again. `consent` asks for the permissions anew."""
        self._known = known
        self._auth_url = auth_url
        self._api_url = api_url
        self._consent = consent
        self._redirect = f"http://127.0.0.1:{port}{CALLBACK}"
        self._state, self._nonce, self._verifier = (secrets.token_urlsafe(48) for _ in range(3))

    @property
    def url(self) -> str:
        """It is printed, so it carries no ID token as a hint."""
        challenge = base64.urlsafe_b64encode(hashlib.sha256(self._verifier.encode()).digest())
        query = {
            "client_id": self._known.client or _REGISTRATION,
            "agent_name_hint": "" if self._known.client else "Hydrant",
            "ext_agent_host_id": self._known.host,
            "login_hint": self._known.email,
            "prompt": "consent" if self._consent else "",
            "response_type": "code",
            "redirect_uri": self._redirect,
            "scope": _SCOPES,
            "resource": self._api_url,
            "state": self._state,
            "nonce": self._nonce,
            "code_challenge_method": "S256",
            "code_challenge": challenge.decode().rstrip("="),
        }
        given = {name: value for name, value in query.items() if value}
        return f"{self._auth_url}/api/accounts/authorize?{urlencode(given, quote_via=quote)}"

    def answer_in(self, address: str) -> dict[str, str] | None:
        """None unless the address ends this very attempt."""
        try:
            parts = urlsplit(address.strip())
        except ValueError:
            return None
        answer = dict(parse_qsl(parts.query))
        ours = secrets.compare_digest(answer.get("state", "").encode(errors="replace"), self._state.encode())
        return answer if ours and parts.path == CALLBACK else None

    async def finish(self, answer: Mapping[str, str], store: Store) -> Tokens:
        """An earlier sign-in stays as it is until this one has passed every check."""
        client = self._client(answer)
        await store.register(client)
        form = {
            "grant_type": "authorization_code",
            "code": answer["code"],
            "code_verifier": self._verifier,
            "redirect_uri": self._redirect,
        }
        try:
            grant = await oauth.grant(self._auth_url, self._api_url, client, form)
            subject, email = await self._identity(grant.id_token, client)
        except oauth.Refused as error:
            advice = "Try again. It needs an account with a Plus or Pro plan."
            raise HydrantError(f"OpenAI refused the sign-in ({error}). {advice}") from None
        except oauth.Unanswered as error:
            raise HydrantError(f"The sign-in could not be finished: {error}.") from None
        if self._known.subject not in ("", subject):
            raise HydrantError("That is another ChatGPT account than before. To change, add --new-account.")
        if oauth.PLAN_SCOPE not in (grant.scope or "").split() or not grant.refresh_token:
            raise HydrantError(
                "Hydrant was not allowed to use your ChatGPT plan. "
                "To be asked again, add --consent. Or configure a model with an API key."
            )
        tokens = Tokens(
            grant.access_token, grant.refresh_token, grant.expires, self._auth_url, self._api_url, client
        )
        store.conceal(tokens)
        await store.sign_in(tokens, subject, email)
        return tokens

    def _client(self, answer: Mapping[str, str]) -> str:
        if answer.get("error") == "access_denied":
            raise HydrantError("The sign-in was declined in the browser.")
        if "error" in answer or "code" not in answer:
            raise HydrantError(f"The sign-in failed ({oauth.error_code(answer.get('error'))}).")
        client = answer.get("client_id", self._known.client)
        if client in ("", _REGISTRATION):
            raise HydrantError("OpenAI did not finish registering Hydrant. Try again.")
        if self._known.client not in ("", client):
            raise HydrantError("The answer is for another registration than the one that was asked for.")
        return client

    async def _identity(self, token: str, client: str) -> tuple[str, str]:
        keys = await oauth.document(await oauth.endpoint(self._auth_url, "jwks_uri"))
        try:
            claims = jwt.decode(
                token,
                jwt.PyJWKSet.from_dict(keys)[jwt.get_unverified_header(token)["kid"]],
                algorithms=["RS256"],
                audience=client,
                issuer=self._auth_url,
                leeway=_CLOCK_SKEW,
                options={"require": ["exp", "sub", "nonce"]},
            )
        except (jwt.PyJWTError, KeyError) as error:
            raise HydrantError(f"The ID token is not valid: {error}.") from None
        if claims["nonce"] != self._nonce:
            raise HydrantError("The ID token is not valid: it belongs to another sign-in.")
        return claims["sub"], str(claims.get("email") or "")


async def offered_models(tokens: Tokens) -> list[str]:
    """Empty if the service does not say."""
    try:
        listed = (await oauth.document(f"{tokens.api_url}/models", tokens.access))["models"]
        return [str(model["slug"]) for model in listed if model["visibility"] == "list"]
    except (oauth.Refused, oauth.Unanswered, KeyError, TypeError):
        return []
