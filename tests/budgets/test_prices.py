import subprocess
import sys

import pytest

from hydrant.agent import spending
from hydrant.config.models import Price
from hydrant.config.reader import read_config
from hydrant.domain.transcript import AssistantMessage, ModelReply, Usage
from hydrant.wiring.prices import priced
from tests.support.agent import config
from tests.support.environment import clean_env


def price_of(provider, model, home=None, **more):
    return priced(config(models={"main": {"provider": provider, "model": model, **more}}), home).model().price


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        ("anthropic", "claude-sonnet-5-6"),
        ("openai", "gpt-6.2-sol"),
        ("google", "gemini-3.8-flash"),
        ("bedrock", "global.anthropic.claude-sonnet-5-6"),
        ("bedrock", "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-5-6"),
    ],
)
def test_a_providers_own_endpoint_has_its_list_price_and_no_other_does(provider, model):
    price = price_of(provider, model)
    assert 0 < price.cache_read < price.input < price.output
    assert price_of(provider, model, base_url="http://127.0.0.1:1/v1") is None


def test_a_configured_price_comes_first_and_an_unknown_model_has_none():
    assert price_of("openai", "gpt-6.2-sol", price={"input": 0, "output": 0}) == Price(0, 0)
    assert price_of("openai", "not-a-model") is None


def test_long_requests_pay_the_higher_tier(tmp_path):
    assert (listed := price_of("openai", "gpt-6.2-sol")).long.input > listed.input
    (path := tmp_path / "hydrant.yaml").write_text(
        "models: {main: {provider: openai, model: m, price: "
        "{input: 1, output: 2, cache_write: 3, long: {above: 1000, input: 10, output: 20}}}}"
    )
    price, size = read_config(path).config.model().price, spending.Size(1001, 500)
    replies = (ModelReply(AssistantMessage(), usage=Usage(1, 1, cached)) for cached in (999, 1000))
    assert [spending.of_reply(price, reply, size, 1).micros for reply in replies] == [1002, 10_030]
    assert spending.at_most(price, size, 1).micros == 10_030
    assert spending.at_most(price, spending.Size(1000, 500), 1).micros == 3002


def test_the_library_is_imported_only_until_its_answer_is_kept(tmp_path):
    program = (
        "import sys, pathlib; from hydrant.config.schema import *; from hydrant.wiring.prices import priced;"
        "models = {'main': ModelConfig('openai', 'gpt-6.2-sol')};"
        "print(priced(Config(models=models), pathlib.Path(sys.argv[1])).model().price);"
        "print('genai_prices' in sys.modules)"
    )
    (tmp_path / "prices.json").write_text("damaged")
    command = [sys.executable, "-c", program, tmp_path]
    runs = [subprocess.check_output(command, env=clean_env(), text=True).splitlines() for _ in range(2)]
    expected = str(price_of("openai", "gpt-6.2-sol"))
    assert runs == [[expected, "True"], [expected, "False"]]
