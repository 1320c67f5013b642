"""Signing in with ChatGPT, keeping the tokens fresh, and calling a model with them."""

import asyncio
import threading
from types import SimpleNamespace

import pytest

from hydrant.backends.aws.clients import Clients
from hydrant.config.reader import Loaded
from hydrant.domain.errors import BackendError, HydrantError
from hydrant.domain.redaction import MARK, redact
from hydrant.domain.secrets import LOGIN_KEY
from hydrant.domain.transcript import Usage
from hydrant.ports.models import ModelError
from hydrant.ports.table import Key
from hydrant.providers.chatgpt import oauth
from hydrant.providers.chatgpt.access import CLAIM_SECONDS, Access
from hydrant.providers.chatgpt.store import Store
from hydrant.wiring.aws import Resources
from hydrant.wiring.local import Local
from tests.support.agent import config
from tests.support.chatgpt_server import sign_in
from tests.support.model_script import sse
from tests.support.model_server import Calls, Raw, Say
from tests.support.model_talk import Talk, build

TOKEN = "/api/accounts/oauth/token"


@pytest.fixture
async def backend(tmp_path):
    local = Local(tmp_path, Loaded(config(), {}))
    yield local.backend
    await local.close()


@pytest.fixture(params=["embedded", "aws"])
def either(request, backend):
    if request.param == "embedded":
        return backend
    found = Resources(Clients(), request.getfixturevalue("resources"))
    return SimpleNamespace(table=found.table, secrets=found.secrets())


def store(backend):
    return Store(backend.table, backend.secrets)


@pytest.fixture
async def talk(openai, backend):
    await sign_in(openai, store(backend))
    model = await build(openai.config(max_output_tokens=50), backend=backend)
    yield Talk(model, openai)
    await model.close()


@pytest.mark.parametrize(
    ("setting", "value", "fault"),
    [
        ("callback", {"error": "access_denied"}, "declined"),
        ("callback", {"error": "\x1b[2Jserver_error"}, r"failed \(no reason given\)"),
        ("callback", {"client_id": "oaiapp_other"}, "another registration"),
        ("callback", {"code": "forged"}, "invalid_grant.*Plus or Pro"),
        ("claims", {"nonce": "replayed"}, "another sign-in"),
        ("claims", {"aud": "oaiapp_other"}, "not valid: Audience"),
        ("claims", {"iss": "https://issuer.example"}, "not valid: Invalid issuer"),
        ("claims", {"exp": 1}, "not valid: Signature has expired"),
        ("claims", {"sub": "user-2"}, "--new-account"),
        ("signer", "forger", "not valid: Signature verification failed"),
        ("scope", "openid email offline_access", "--consent"),
        ("failing", {TOKEN: Raw("<html>", 502)}, "HTTP 502"),
        ("failing", {TOKEN: Raw("[]")}, "sent no tokens"),
    ],
)
async def test_a_sign_in_that_fails_a_check_leaves_the_earlier_one(openai, backend, setting, value, fault):
    earlier = await sign_in(openai, store(backend))
    setattr(openai, setting, value)
    with pytest.raises(HydrantError, match=fault):
        await sign_in(openai, store(backend))
    assert (await store(backend).read()).tokens == earlier


async def test_the_registration_and_the_hosts_id_outlast_a_failed_exchange_and_a_sign_out(openai, backend):
    openai.callback = {"code": "forged"}
    with pytest.raises(HydrantError):
        await sign_in(openai, store(backend))
    openai.callback = {}
    await sign_in(openai, store(backend))
    await store(backend).sign_out()
    await sign_in(openai, store(backend))
    assert len(openai.clients) == len({query["ext_agent_host_id"] for query in openai.asked}) == 1


async def test_many_workers_spend_a_refresh_token_once_and_store_it_sealed(openai, either, clock):
    await sign_in(openai, store(either))
    clock.pass_by(3600)
    found = await asyncio.gather(*(Access(store(either)).tokens() for _ in range(6)))
    assert ({each.access for each in found}, openai.refreshes) == ({openai.issued[-2]}, 1)
    assert openai.issued[-1] not in str(await either.table.get(Key("login", "chatgpt")))
    assert redact(" ".join(openai.issued[-2:])) == f"{MARK} {MARK}"


async def test_a_warm_worker_reads_nothing_and_still_learns_of_a_sign_out(openai, backend, clock):
    tokens, access = await sign_in(openai, store(backend)), Access(store(backend))
    await access.tokens()
    await store(backend).sign_out()
    assert await access.tokens() == tokens
    clock.pass_by(61)
    with pytest.raises(ModelError, match="nobody is signed in"):
        await access.tokens()


@pytest.mark.parametrize("sent", [False, True])
async def test_after_a_crash_in_mid_refresh_the_next_worker_goes_on_or_says_so(openai, either, clock, sent):
    tokens = await sign_in(openai, dead := store(either))
    clock.pass_by(3500)
    assert await dead.claim(await dead.read(), "dead", CLAIM_SECONDS)
    if sent:
        await oauth.refresh(tokens)
    assert await Access(store(either)).tokens() == tokens
    clock.pass_by(CLAIM_SECONDS + 2)
    if not sent:
        assert (await Access(store(either)).tokens()).access == openai.issued[-2] != tokens.access
        return
    for _ in range(2):
        with pytest.raises(ModelError, match=r"ended \(refresh_token_reused\).*hydrant login chatgpt"):
            await Access(store(either)).tokens()
    assert openai.reuses == 1


async def held_refresh(openai, backend, clock):
    """A worker whose refresh has been made, and is answered once the event is set."""
    await sign_in(openai, store(backend))
    clock.pass_by(3600)
    made, answer = threading.Event(), threading.Event()
    openai.on_refresh = lambda: (made.set(), answer.wait(30))
    task = asyncio.create_task(Access(store(backend)).tokens())
    assert await asyncio.to_thread(made.wait, 30)
    return task, answer


async def test_a_stop_in_mid_refresh_does_not_lose_the_sign_in(openai, backend, clock):
    task, answer = await held_refresh(openai, backend, clock)
    task.cancel()
    await asyncio.sleep(0)
    answer.set()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert (await store(backend).read()).tokens.refresh in openai.refresh


async def test_a_paused_worker_still_stores_its_tokens_after_another_gave_up(openai, backend, clock):
    task, answer = await held_refresh(openai, backend, clock)
    clock.pass_by(CLAIM_SECONDS + 2)
    with pytest.raises(ModelError, match="has ended"):
        await Access(store(backend)).tokens()
    answer.set()
    assert await task == await Access(store(backend)).tokens()


async def test_a_refresh_does_not_undo_a_sign_out(openai, backend, clock):
    task, answer = await held_refresh(openai, backend, clock)
    await store(backend).sign_out()
    answer.set()
    with pytest.raises(ModelError, match="nobody is signed in"):
        await task


async def test_new_tokens_that_the_table_refuses_are_stored_with_the_next_call(
    openai, backend, clock, monkeypatch
):
    class Failing(Store):
        down = True

        async def renew(self, *arguments):
            if self.down:
                raise BackendError("The table is down.")
            return await super().renew(*arguments)

    monkeypatch.setattr("hydrant.providers.chatgpt.access._SAVE_PAUSES", (0,))
    await sign_in(openai, store(backend))
    clock.pass_by(3600)
    access = Access(failing := Failing(backend.table, backend.secrets))
    with pytest.raises(BackendError):
        await access.tokens()
    failing.down = False
    assert (await access.tokens()).refresh in openai.refresh
    assert openai.refreshes == 1


async def test_an_outage_of_the_sign_in_service_keeps_the_tokens(openai, backend, clock):
    tokens = await sign_in(openai, store(backend))
    openai.failing = {TOKEN: Raw({"error": "invalid_grant"}, 503)}
    clock.pass_by(3500)
    assert await Access(store(backend)).tokens() == tokens
    clock.pass_by(200)
    with pytest.raises(ModelError, match="HTTP 503") as caught:
        await Access(store(backend)).tokens()
    assert caught.value.failure == "unavailable"
    openai.failing = {}
    assert (await Access(store(backend)).tokens()).access == openai.issued[-2]


async def test_without_its_key_the_sign_in_has_ended_until_the_next(openai, backend):
    await sign_in(openai, worker := store(backend))
    await backend.secrets.delete(LOGIN_KEY)
    assert LOGIN_KEY in (await store(backend).read()).ended
    assert await sign_in(openai, store(backend)) == (await worker.read()).tokens


async def test_tokens_of_many_hours_ago_are_no_longer_looked_for(openai, backend, clock):
    first, access = await sign_in(openai, worker := store(backend)), Access(worker)
    for _ in range(9):
        clock.pass_by(3600)
        last = await access.tokens()
    assert (redact(first.refresh), redact(last.refresh)) == (first.refresh, MARK)


async def test_a_plan_is_called_under_its_rules(talk, openai):
    openai.script = lambda request: "Done" if request.results else Calls(("shell", {}), thinking="Hm.")
    await talk.say()
    reply = await talk.answer_calls()
    assert (reply.message.text, reply.usage, openai.refusals) == ("Done", Usage(100, 20, 40, 10), [])
    assert (talk.sent.system, talk.sent.tools) == ("Be brief.", ["shell", "write_file"])


@pytest.mark.parametrize("answer", [Say("word " * 60), Calls(("shell", {"command": "x" * 300}))])
async def test_an_answer_past_the_output_limit_is_cut_off_here(talk, openai, answer):
    openai.script = lambda _: answer
    reply = await talk.say()
    assert (reply.stop, reply.message.calls) == ("length", ())
    assert reply.message.text == answer.text[: len(answer.text) // 2]


async def test_a_refused_access_token_is_renewed_once(talk, openai):
    await talk.say()
    openai.access.clear()
    assert ((await talk.say()).message.text, openai.refreshes) == ("ok", 1)
    openai.access.clear()
    openai.refresh.clear()
    error = await talk.failure()
    assert (error.failure, "sign-in has ended" in str(error)) == ("denied", True)


@pytest.mark.parametrize("in_stream", [False, True])
@pytest.mark.parametrize(
    ("code", "status", "failure", "words"),
    [
        ("usage_limit_exceeded", 429, "denied", "limit is reached, see https://chatgpt.com/settings/usage"),
        ("user_not_eligible", 403, "denied", "cannot be used by other apps"),
        ("usage_unavailable", 503, "unavailable", "HTTP 50"),
        ("unsupported_capability", 400, "rejected", "HTTP 400"),
    ],
)
async def test_a_plans_errors_are_told_apart(talk, openai, in_stream, code, status, failure, words):
    body = {"error": {"code": f"subscription_sharing_{code}", "message": f"Not for {openai.issued[-2]}."}}
    streamed = Raw(sse({"type": "response.failed", "response": body}).decode(), 200, "text/event-stream")
    openai.script = lambda _: streamed if in_stream else Raw(body, status)
    error = await talk.failure()
    assert (error.failure, words in str(error)) == (failure, True)
    assert str(error).endswith(f"Not for {MARK}.")


async def test_the_token_goes_only_to_the_api_that_it_was_made_for(openai, backend):
    await sign_in(openai, store(backend))
    model = await build(openai.config(base_url=f"{openai.url}/other/v1"), backend=backend)
    assert "another base_url" in str(await Talk(model).failure())
    await model.close()
    assert openai.requests == []
