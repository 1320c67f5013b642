"""A conversation with a model adapter, kept the way the agent keeps it."""

import msgspec
import pytest

from hydrant.config.models import ModelConfig
from hydrant.config.references import References
from hydrant.domain.records import encode
from hydrant.domain.transcript import AssistantMessage, ToolResult, ToolResults, ToolSpec, UserMessage
from hydrant.ports.models import ModelError, ModelRequest
from hydrant.wiring.models import build_model

TOOLS = (
    ToolSpec("shell", "Run a command.", '{"type":"object","properties":{"command":{"type":"string"}}}'),
    ToolSpec("write_file", "Write a file.", '{"type":"object","properties":{"content":{"type":"string"}}}'),
)


async def build(config, env=None, backend=None):
    async def no_secret(name):
        return None

    return await build_model(msgspec.convert(config, ModelConfig), References(env or {}, no_secret), backend)


class Talk:
    def __init__(self, model, server=None):
        self.model = model
        self.server = server
        self.system = "Be brief."
        self.tools = TOOLS
        self.messages = []
        self.streamed = []

    @property
    def sent(self):
        return self.server.requests[-1]

    async def go(self, *messages):
        self.messages += messages
        request = ModelRequest(self.system, self.tools, self.messages, cache_key="telegram:1001")
        reply = await self.model.complete(request, self.streamed.append)
        self.messages.append(msgspec.json.decode(encode(reply.message), type=AssistantMessage))
        return reply

    async def say(self, text="hi"):
        return await self.go(UserMessage(text))

    async def answer_calls(self, content="done"):
        calls = self.messages[-1].calls
        results = (ToolResult(call.id, call.fault or content, bool(call.fault)) for call in calls)
        return await self.go(ToolResults(tuple(results)))

    async def failure(self):
        with pytest.raises(ModelError) as caught:
            await self.say()
        return caught.value
