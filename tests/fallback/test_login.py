"""`hydrant login`, as a person runs it."""

import json
import uuid

import httpx
import pytest
import yaml

from tests.support.chatgpt_server import paste, signing_in
from tests.support.model_server import ModelServer, Raw
from tests.support.terminal import Shell


@pytest.fixture
def hydrant(tmp_path, openai):
    shell = Shell(tmp_path)
    shell.configure(openai)
    return shell


def test_a_plan_is_spent_after_a_sign_in_and_gives_way_after_a_sign_out(hydrant, openai):
    openai.lifetime = 100  # so that the first call renews it
    with signing_in(hydrant.env, "--no-browser") as (process, address):
        assert httpx.get(address.replace("state=", "state=x"), verify=False).status_code == 404
        assert "close this tab" in httpx.get(address, verify=False).text
        printed = list(process.communicate(timeout=60))
    assert "This machine is signed in to ChatGPT as owner@example.com." in printed[0]
    assert "It offers gpt-6.2-sol." in printed[0]
    openai.script = lambda _: f"Mine is {openai.issued[-2]}"
    assert hydrant("run", "hello").stdout == "Mine is [secret]\n"
    assert openai.refreshes == 1

    files = [path for path in hydrant.home.rglob("*") if path.is_file()]
    kept = b"".join(path.read_bytes() for path in files).decode("latin-1") + "".join(printed)
    assert not [token for token in openai.issued if token in kept]
    assert {(hydrant.home / name).stat().st_mode & 0o777 for name in ("hydrant.db", "secrets.json")} == {
        0o600
    }

    assert hydrant("login", "logout").stdout == "Signed out.\n"
    assert openai.revoked == [openai.issued[-1]]
    with ModelServer(lambda _: "From the key") as spare:
        models = {"plan": openai.config(fallback=["spare"]), "spare": spare.config()}
        hydrant.configure(openai, models=models, tiers={"primary": "plan"})
        done = hydrant("run", "hello")
    assert "plan cannot answer (nobody is signed in, so an owner must run `hydrant login" in done.stderr
    assert done.stdout.endswith("From the key\n")


def test_the_deployment_signs_in_on_its_own(hydrant, openai, moto, resources):
    stack = f"S{uuid.uuid4().hex[:8]}"
    moto.create_stack(stack, {"Url": "https://hydrant.example/", "Resources": json.dumps(resources)})
    hydrant.configure(openai, aws={"stack": stack})
    hydrant.env["AWS_ENDPOINT_URL"] = moto.url
    assert "The deployment is signed in" in paste(hydrant.env, "--remote")
    local = hydrant("login", "status")
    assert (local.returncode, local.stdout) == (
        1,
        "This machine is not signed in. Run `hydrant login chatgpt`.\n",
    )
    paste(hydrant.env)
    assert len({query["ext_agent_host_id"] for query in openai.asked}) == len(openai.refresh) == 2

    openai.failing = {"/api/accounts/oauth/revoke": Raw({"error": "invalid_client"}, 400)}
    assert "OpenAI did not confirm it" in hydrant("login", "logout", "--remote").stdout
    assert "owner@example.com" in hydrant("login", "status").stdout


def test_another_account_gets_its_own_registration_and_the_old_one_is_revoked(hydrant, openai):
    paste(hydrant.env)
    openai.claims = {"sub": "user-2", "email": "other@example.com"}
    assert "as other@example.com" in paste(hydrant.env, "--new-account")
    assert (len(openai.clients), openai.revoked) == (2, [openai.issued[2]])


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"models": {"a": {"provider": "chatgpt", "model": "m", "api_key": "k"}}}, "models.a.api_key"),
        ({"agents": {"other": {"fallback": ["absent"]}}}, "agents.other.fallback"),
    ],
)
def test_a_fault_in_the_configuration_is_named_with_its_key(hydrant, settings, fault):
    (hydrant.home / "hydrant.yaml").write_text(yaml.safe_dump(settings))
    assert fault in hydrant("config", "validate").stderr
