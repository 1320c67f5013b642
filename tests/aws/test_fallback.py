"""A chain and a ChatGPT plan in the worker function."""

from tests.support.chatgpt_server import ChatGPTServer, paste
from tests.support.environment import clean_env
from tests.support.model_server import KEY, ModelServer, Raw

SPENT = Raw({"error": {"code": "subscription_sharing_usage_limit_exceeded"}}, 429)


def test_a_worker_renews_the_sign_in_and_falls_back_with_a_pushed_key(stack, telegram):
    with ChatGPTServer(lambda _: SPENT) as openai, ModelServer(lambda _: "From the key") as spare:
        models = {"plan": openai.config(fallback=["spare"]), "spare": spare.config(api_key="env:SPARE")}
        stack.configure(models=models, tiers={"primary": "plan"}, bots=telegram.bots, owners=[telegram.owner])
        stack.push(SPARE=KEY, **telegram.env)
        openai.lifetime = 100
        paste(clean_env(AWS_ENDPOINT_URL=stack.moto.url, HYDRANT_HOME=stack.folder), "--remote")
        stack["telegram"].request(*telegram.update("hello"))
        stack.work()
    assert "limit is reached" in telegram.wait_for("so spare takes over").text
    assert telegram.wait_for("From the key")
    assert (openai.refreshes, len(openai.requests), openai.refusals) == (1, 1, [])
    kept = f"{stack.rows()} {stack.secrets()} {stack['worker'].log.read_text()}"
    assert not [token for token in openai.issued if token in kept]
