"""Which key goes where, and what a model imports."""

import subprocess
import sys

import pytest

from hydrant.config.models import ModelConfig
from hydrant.domain.errors import ConfigError
from hydrant.wiring.models import key_reference
from tests.support.environment import ROOT, clean_env
from tests.support.model_server import KEY, ModelServer, Raw
from tests.support.model_talk import build

ARN = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc123"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"provider": "anthropic"}, "env:ANTHROPIC_API_KEY"),
        ({"provider": "openai"}, "env:OPENAI_API_KEY"),
        ({"provider": "google"}, "env:GEMINI_API_KEY"),
        ({"provider": "bedrock"}, None),
        ({"provider": "openai", "base_url": "http://127.0.0.1:1"}, None),
        ({"provider": "openai", "api_key": "secret:MINE"}, "secret:MINE"),
    ],
)
def test_the_usual_variable_serves_only_the_providers_own_service(settings, expected):
    assert key_reference(ModelConfig(model="m", **settings)) == expected


async def test_a_missing_key_is_named():
    with pytest.raises(ConfigError, match="GEMINI_API_KEY is not set"):
        await build({"provider": "google", "model": "m"})


@pytest.mark.parametrize("key", ["two\nlines", "schlüssel"])
async def test_a_key_that_cannot_be_a_header_is_refused_without_showing_it(key):
    with pytest.raises(ConfigError, match="key holds") as caught:
        await build({"provider": "openai", "model": "m", "api_key": key})
    assert key not in str(caught.value)


@pytest.mark.parametrize("port", ["port", "99999"])
async def test_a_base_url_with_an_impossible_port_is_refused(connect, provider, port):
    with pytest.raises(ConfigError, match="base_url"):
        await connect(provider, base_url=f"http://127.0.0.1:{port}/v1")


@pytest.mark.parametrize("key", [KEY, None])
async def test_nothing_that_an_sdk_finds_in_the_environment_is_sent(connect, provider, key, monkeypatch):
    names = "OPENAI_API_KEY OPENAI_ADMIN_KEY OPENAI_ORG_ID OPENAI_PROJECT_ID GEMINI_API_KEY "
    names += "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_PROFILE AWS_BEARER_TOKEN_BEDROCK"
    for name in names.split():
        monkeypatch.setenv(name, "ambient")
    headers = "Authorization: Bearer ambient\nX-Team: ambient\nanthropic-beta: ambient"
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", headers)
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", headers)
    talk = await connect(provider, api_key=key)
    if key or provider == "bedrock":
        await talk.say()
    else:
        assert (await talk.failure()).failure == "denied"
        assert "authorization" not in talk.sent.headers
    assert "ambient" not in f"{talk.sent.headers} {talk.sent.body}"


async def test_configured_headers_are_sent_and_follow_no_redirect(connect, provider):
    with ModelServer(lambda request: "ok") as elsewhere:
        moved = Raw("", 307, headers={"Location": f"{elsewhere.url}/v1/messages"})
        talk = await connect(provider, moved, headers={"X-Team": "blue"})
        assert (await talk.failure()).failure == "denied"
    assert (talk.sent.headers["x-team"], elsewhere.connections) == ("blue", 0)


async def test_bedrock_signs_for_the_region_of_an_arn(connect):
    talk = await connect("bedrock", model=ARN, api_key=None, region=None)
    await talk.say()
    assert "/eu-west-1/bedrock/aws4_request" in talk.sent.headers["authorization"]


async def test_bedrock_falls_back_on_the_region_of_the_process(connect, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "ap-south-1")
    talk = await connect("bedrock", api_key=None, region=None)
    await talk.say()
    assert "/ap-south-1/bedrock/" in talk.sent.headers["authorization"]


async def test_bedrock_says_when_it_has_no_region(connect, monkeypatch):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    with pytest.raises(ConfigError, match="needs a region"):
        await connect("bedrock", region=None)


async def test_bedrock_says_when_it_has_no_credentials(connect, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    talk = await connect("bedrock", api_key=None, region="sa-east-1")  # the SDK keeps a session per region
    error = await talk.failure()
    assert (error.failure, "AWS credentials" in str(error)) == ("denied", True)


async def test_a_bare_bedrock_id_is_explained(connect):
    talk = await connect("bedrock", model="anthropic.claude-sonnet-5-6")
    error = await talk.failure()
    assert (error.failure, "needs an inference profile" in str(error)) == ("denied", True)


@pytest.mark.parametrize(("provider", "sdk"), [("openai-compatible", "openai"), ("anthropic", "anthropic")])
def test_a_model_imports_only_its_own_sdk(provider, sdk):
    code = f"""
import asyncio, sys
from tests.support.model_talk import build
asyncio.run(build({{"provider": "{provider}", "model": "m", "base_url": "http://127.0.0.1:1"}}))
print(*sorted({{"anthropic", "openai", "botocore"}} & sys.modules.keys()))
"""
    done = subprocess.run(
        [sys.executable, "-c", code], env=clean_env(), cwd=ROOT, capture_output=True, text=True
    )
    assert done.stdout.split() == [sdk], done.stderr
