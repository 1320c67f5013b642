"""OAuth for one server. The tokens are the agent's, whichever owner signed in."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx2
from mcp.client import oauth
from msgspec.structs import asdict

from hydrant.domain.errors import HydrantError
from hydrant.ports.backend import Backend
from hydrant.ports.mcp import Endpoint, Link
from hydrant.providers.mcp.tokens import Tokens
from hydrant.providers.mcp.transport import Bounded


class SignIn:
    def __init__(self, backend: Backend, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._trouble: list[str] = []
        client = oauth.RegisteredClient(**asdict(endpoint.client)) if endpoint.client else None
        self._app = oauth.OAuthApp(
            "Hydrant",
            store=Tokens(backend, endpoint.agent, endpoint.name),
            redirect_uri=endpoint.redirect,
            client_metadata_url=endpoint.document,
            server_settings={endpoint.url: oauth.ServerSettings(client=client, scopes=endpoint.scopes)},
            http_client_factory=self._http,
        )
        self.auth = self._app.auth(endpoint.url, user_id=endpoint.agent)

    async def begin(self, challenge: oauth.Challenge | None = None) -> Link:
        with self._translated():
            # A chat has no browser session. The link is shown to an owner alone, and works once.
            asked = await self.auth.start_authorization(challenge, session_id=self._endpoint.name)
        return Link(asked.url, asked.state)

    async def finish(self, returned: str) -> None:
        agent, name = self._endpoint.agent, self._endpoint.name
        with self._translated():
            await self._app.finish_authorization(returned, user_id=agent, session_id=name)

    async def end(self) -> None:
        with self._translated():
            await self.auth.delete_tokens()

    def _http(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(transport=Bounded(self._endpoint.private_hosts, self._trouble))

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except oauth.PreRegistrationRequiredError as error:
            raise HydrantError(
                f"It wants a key in a header, or a client that you register at {error.issuer} with the "
                f'redirect URI {error.redirect_uri}. For that, add "oauth": {{"issuer", "client_id", '
                '"client_secret"} to the server.'
            ) from None
        except oauth.OAuthError as error:
            raise HydrantError(f"The sign-in failed: {'. '.join([str(error), *self._trouble])}") from None
