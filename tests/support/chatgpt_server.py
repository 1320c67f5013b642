"""Sign in with ChatGPT and a plan's Responses route on loopback, as strict as OpenAI documents them."""

import base64
import hashlib
import json
import re
import secrets
import subprocess
import threading
import time
from contextlib import contextmanager
from functools import cache
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx
import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.model_script import KEY, Fail, Raw, Refusal, require
from tests.support.model_server import ModelServer, _Handler

SCOPES = "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct"


@cache
def signing_key(name):
    return rsa.generate_private_key(65537, 2048)


def browse(url):
    """Where a browser that opens the address is sent."""
    answer = httpx.get(url, trust_env=False, verify=False)
    assert answer.status_code == 302, answer.text
    return answer.headers["location"]


class ChatGPTServer(ModelServer):
    def __init__(self, script=lambda request: "ok"):
        super().__init__(script)
        self.RequestHandlerClass = _PlanHandler
        self.api = f"{self.url}/v1"
        self.asked, self.issued, self.revoked = [], [], []  # authorisations, every token, refresh tokens
        self.clients, self.codes, self.access, self.refresh = set(), {}, set(), {}
        self.refreshes = self.reuses = 0
        self.lifetime, self.scope, self.signer = 3600, SCOPES, "own"
        self.claims, self.callback = {}, {}  # to lay over the right ones
        self.failing = {}  # an answer by path
        self.on_refresh = lambda: None  # runs after the rotation, before its answer
        self._lock = threading.Lock()

    def config(self, provider="chatgpt", **more):
        return {
            "provider": "chatgpt",
            "model": "gpt-6.2-sol",
            "base_url": self.api,
            "auth_url": self.url,
        } | more

    def authorize(self, query):
        self.asked.append(query)
        first = query["client_id"] == "dynamic_agent_client"
        require(first or query["client_id"] in self.clients, "invalid_client")
        require(first == ("agent_name_hint" in query), "invalid_name_hint")
        require(re.fullmatch(r"urn:uuid:[0-9a-f-]{36}", query["ext_agent_host_id"]), "invalid_host")
        require(re.fullmatch(r"http://127\.0\.0\.1:\d+/auth/callback", query["redirect_uri"]), "invalid_uri")
        fixed = [query[name] for name in ("response_type", "scope", "resource", "code_challenge_method")]
        require(fixed == ["code", SCOPES, self.api, "S256"], "invalid_request")
        client = f"oaiapp_{secrets.token_hex(4)}" if first else query["client_id"]
        self.clients.add(client)
        self.codes[code := secrets.token_hex(8)] = query | {"client_id": client}
        back = {"code": code, "state": query["state"]} | ({"client_id": client} if first else {})
        return Raw(
            "", 302, headers={"Location": f"{query['redirect_uri']}?{urlencode(back | self.callback)}"}
        )

    def token(self, form):
        require(
            form["resource"] == self.api and not form.keys() & {"scope", "client_secret"}, "invalid_request"
        )
        if form["grant_type"] == "refresh_token":
            with self._lock:
                self.refreshes += 1
                if self.refresh.pop(form["refresh_token"], None) != form["client_id"]:
                    self.reuses += 1
                    raise Refusal("refresh_token_reused")
                granted = self._grant(form["client_id"])
            self.on_refresh()
            return Raw(granted)
        require(asked := self.codes.pop(form["code"], None), "invalid_grant")
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        require(proof.decode().rstrip("=") == asked["code_challenge"], "invalid_grant")
        require(all(form[name] == asked[name] for name in ("client_id", "redirect_uri")), "invalid_grant")
        claims = {
            "iss": self.url,
            "aud": form["client_id"],
            "exp": time.time() + 3600,
            "nonce": asked["nonce"],
        }
        claims |= {"sub": "user-1", "email": "owner@example.com"} | self.claims
        self.issued.append(identity := jwt.encode(claims, signing_key(self.signer), "RS256", {"kid": "one"}))
        return Raw(self._grant(form["client_id"]) | {"id_token": identity})

    def _grant(self, client):
        access, refresh = f"at-{secrets.token_hex(20)}", f"rt-{secrets.token_hex(20)}"
        self.access.add(access)
        self.refresh[refresh] = client
        self.issued += [access, refresh]
        return {
            "access_token": access,
            "refresh_token": refresh,
            "expires_in": self.lifetime,
            "scope": self.scope,
        }

    def revoke(self, form):
        require(
            form["token_type_hint"] == "refresh_token" and form["client_id"] in self.clients, "invalid_client"
        )
        self.revoked.append(form["token"])
        self.refresh.pop(form["token"], None)
        return Raw("")

    def discovery(self, _):
        paths = {"jwks_uri": "/.well-known/jwks.json", "revocation_endpoint": "/api/accounts/oauth/revoke"}
        return Raw({name: self.url + path for name, path in paths.items()})

    def keys(self, _):
        key = json.loads(jwt.algorithms.RSAAlgorithm.to_jwk(signing_key("own").public_key()))
        return Raw({"keys": [key | {"kid": "one", "alg": "RS256"}]})

    def models(self, _):
        return Raw(
            {
                "models": [
                    {"slug": "inner", "visibility": "hide"},
                    {"slug": "gpt-6.2-sol", "visibility": "list"},
                ]
            }
        )


_ROUTES = {
    "/api/accounts/authorize": ChatGPTServer.authorize,
    "/api/accounts/oauth/token": ChatGPTServer.token,
    "/api/accounts/oauth/revoke": ChatGPTServer.revoke,
    "/.well-known/openid-configuration": ChatGPTServer.discovery,
    "/.well-known/jwks.json": ChatGPTServer.keys,
    "/v1/models": ChatGPTServer.models,
}


class _PlanHandler(_Handler):
    def do_GET(self):
        self._route(urlsplit(self.path).query)

    def do_POST(self):
        if self.path not in _ROUTES:
            return super().do_POST()
        return self._route(self.rfile.read(int(self.headers["content-length"])).decode())

    def _route(self, fields):
        path = urlsplit(self.path).path
        try:
            self._send(self.server.failing.get(path) or _ROUTES[path](self.server, dict(parse_qsl(fields))))
        except Refusal as refusal:
            self._send(Raw({"error": str(refusal)}, 400))

    def _start(self, status, headers):
        super()._start(
            status, {name: value for name, value in headers.items() if value != "text/event-stream"}
        )

    def _answer(self, wire, request):
        body = request.body
        try:
            require(
                request.headers["authorization"].removeprefix("Bearer ") in self.server.access, "Who?", 401
            )
            require("max_output_tokens" not in body, "Unsupported parameter: max_output_tokens")
            require(all(item.get("role") != "system" for item in body["input"]), "No system messages.")
            require(all(tool["type"] == "namespace" for tool in body.get("tools", ())), "Group the tools.")
        except Refusal as refusal:
            request.refused = str(refusal)
            self.server.requests.append(request)
            return Fail(refusal.status, request.refused)
        # The rest is the ordinary wire.
        request.headers["authorization"] = f"Bearer {KEY}"
        body["tools"] = [tool for group in body.get("tools", ()) for tool in group["tools"]]
        if body["input"][0].get("role") == "developer":
            body["instructions"] = body["input"].pop(0)["content"]
        return super()._answer(wire, request)


async def sign_in(server, store):
    from hydrant.providers.chatgpt.signing_in import Attempt

    attempt = Attempt(await store.prepare(), server.url, server.api, 1455, consent=False)
    return await attempt.finish(attempt.answer_in(browse(attempt.url)), store)


@contextmanager
def signing_in(env, *options):
    """Gives the process, and the address that the browser comes back to."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = ["hydrant", "login", "chatgpt", *options]
    with subprocess.Popen(command, env=env, cwd=env["HYDRANT_HOME"], text=True, **pipes) as process:
        try:
            yield process, browse(next(line for line in process.stderr if line.startswith("http")).strip())
        finally:
            process.kill()


def paste(env, *options):
    with signing_in(env, "--paste", *options) as (process, address):
        out, err = process.communicate(f"http://[oops\n{address}x&state=other\n {address}\n", timeout=60)
    assert (process.returncode, err.count("not where this sign-in ends")) == (0, 2), err
    return out
