import json

import pytest

from hydrant.agent import schemas, shelves
from hydrant.agent.context import Call
from hydrant.agent.shelves import Stored
from hydrant.agent.tools import Effect, Tool
from hydrant.domain.transcript import ToolSpec
from tests.support.agent import Agent, calls, results

COUNT = '{"type":"object","properties":{"count":{"type":"integer"}},"required":["count"]}'


async def stock(call: Call) -> str:
    """Store a tool."""
    await shelves.put(
        call.services, "main", "test", "birds", [Stored(ToolSpec("ducks", "Count ducks.", COUNT))]
    )
    return "stored"


def build(group, stored):
    async def run(call, arguments):
        return f"{group} {arguments}"

    return Tool(run, Effect.READS, given=stored.spec)


async def test_a_stored_tool_is_checked_and_usable_in_the_turn_that_stored_it(tmp_path):
    steps = iter([("stock", {}), ("ducks", {"count": "many"}), ("ducks", {"Count": "3"})])
    agent = Agent(
        tmp_path,
        lambda request: calls(step) if (step := next(steps, None)) else "done",
        [Tool(stock, Effect.READS, trusted=True)],
    )
    agent.runtime.registry.add_builder("test", build)
    async with agent:
        await agent.ask("go")
    first, _, wrong, right = agent.model.requests
    assert "'many' is not of type 'integer'" in results(wrong)[0]
    assert results(right) == ["birds {'count': 3}"]
    assert first.tools == right.tools


@pytest.mark.parametrize(
    "part",
    [
        {"type": "string", "pattern": "^(a+)+$"},
        {"$schema": "http://json-schema.org/draft-07/schema#", "pattern": "^(a+)+$"},
        {"$ref": "http://127.0.0.1:9/schema"},
        {"$ref": "#/properties/text"},
    ],
)
def test_a_schema_cannot_hang_the_check_or_make_it_fetch(part):
    with pytest.raises(ValueError, match=r"does not match|cannot be followed"):
        schemas.checked(json.dumps({"text": "a" * 80 + "!"}), json.dumps({"properties": {"text": part}}))
