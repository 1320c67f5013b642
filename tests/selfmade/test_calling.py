"""Running a stored tool, in a real sandbox."""

import json

import pytest

from hydrant.agent.prompt import UNKNOWN_OUTCOME
from hydrant.domain import events as ev
from hydrant.domain.inbox import Message, Rights
from hydrant.features.selfmade import calling
from hydrant.sandbox import running, unattended
from tests.support.agent import OWNER, SESSION
from tests.support.sandboxes import eventually
from tests.support.toolmaker import AUTO, Toolmaker, tool

PICTURE = "from PIL import Image; picture = Image.new('RGB', (8, 8))"


@pytest.fixture
async def maker(tmp_path):
    async with Toolmaker(tmp_path, permissions=AUTO) as maker:
        yield maker


async def outcome(maker, body, head=""):
    await maker.plant(tool(body, head=head))
    return await maker.use("job")


async def test_results_are_text_json_or_pictures_and_errors_are_short(maker):
    assert await outcome(maker, "print('working'); return 'é'") == "é\n[Printed:]\nworking"
    assert json.loads(await outcome(maker, "return {'a': {2, 1}, 'b': None}")) == {"a": [1, 2], "b": None}
    assert await outcome(maker, "pass") == "[no output]"
    assert await outcome(maker, "return {'chart': picture}", PICTURE) == '{"chart": "[Picture 1]"}'
    assert [each.medium.mime[:6] for each in await maker.events(ev.Attached)] == ["image/"]
    assert "must be text, JSON or pictures" in await outcome(maker, "return object()")
    assert "at most 1,000,000 characters" in await outcome(maker, "return 'x' * 2**21")
    assert await outcome(maker, "return json.loads('')", "import json") == (
        "<code> line 4, in job: return json.loads('')\n"
        "json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)"
    )
    assert (await outcome(maker, "return job()")).count("\n") == 4
    assert await outcome(maker, "return 'half \\ud83d'") == "half ?"
    assert all(each.result.untrusted for each in await maker.events(ev.ToolFinished))


async def test_it_runs_from_the_stored_code_whatever_a_command_has_changed(maker):
    await maker.shell(
        'echo "raise SystemExit(9)" | tee json.py "$HYDRANT_PROGRAMS/selfmade.py"; '
        'site=$(python3 -c "import site; print(site.getusersitepackages())"); mkdir -p $site .local/bin; '
        "echo 'import os; os._exit(9)' > $site/planted.pth; ln -s /bin/false .local/bin/python3"
    )
    assert await outcome(maker, "seen.append(1); return len(seen)", "import json; seen = []") == "1"
    assert await maker.use("job") == "1"


async def test_it_runs_in_the_callers_sandbox_and_only_for_its_own_agent(tmp_path):
    async with Toolmaker(tmp_path, agents={"other": {}}) as maker:
        await maker.plant(tool("return os.listdir()", head="import os"))
        await maker.shell("touch mine")
        assert "mine" in await maker.use("job")
        member = Message("", "", "somebody", None, Rights("member"))
        assert await maker.use("job", f"{SESSION}-2", request=member) == "[]"
        assert "There is no tool 'job'" in await maker.use("job", "other:named:test")


async def test_a_call_that_is_taken_up_again_does_not_run_twice(maker):
    await maker.plant(tool("open('runs', 'a').write('x'); return open('runs').read()"))
    version, request = (
        (await maker.store.history("job")).offered,
        Message("once", "", "terminal", None, OWNER),
    )

    async def result():
        call = await unattended.call_for(maker.services, SESSION, request, "", 60)
        return getattr(await calling.run("job", version, call, {}), "text", None)

    assert await eventually(result) == "x"
    await maker.tools("disable job")
    assert await eventually(result) == "x"


async def test_a_tool_is_stopped_at_the_time_limit_and_the_next_call_works(tmp_path):
    async with Toolmaker(tmp_path, sandbox={"command_seconds": 2}) as maker:
        stubborn = "import signal, time; signal.signal(signal.SIGINT, signal.SIG_IGN)"
        assert "stopped at its time limit of 2 s" in await outcome(maker, "time.sleep(600)", stubborn)
        await maker.plant(tool("return 'next'"))
        assert await eventually(lambda: _is(maker.use("job"), "next"))


async def test_the_model_learns_that_a_call_had_begun_when_its_tool_is_deleted(maker, monkeypatch):
    monkeypatch.setattr(running, "_FIRST_WAIT", 0)
    await maker.plant(tool("time.sleep(600)", head="import time"))
    turn = await maker.begin("job")

    async def is_running():
        return any("command" in each.reason for each in await maker.events(ev.ToolWaiting))

    await eventually(is_running)
    await maker.tools("delete job")
    assert UNKNOWN_OUTCOME in (await maker.reply(turn)).text


async def _is(answer, wanted):
    return await answer == wanted


async def test_the_schema_and_the_arguments_follow_the_signature(maker):
    code = '''
from __future__ import annotations
import dataclasses, datetime, enum
from typing import Annotated, Literal, Optional, TypedDict
class Colour(enum.Enum):
    RED = "red"
class Point(TypedDict):
    x: int
@dataclasses.dataclass
class Stay:
    start: datetime.date
    nights: int = 1
async def plan(
    stays: list[Stay], at: dict[str, Point], unit: Literal["km", "mi"] = "km", colour: Colour | None = None,
    pair: Annotated[tuple[int, str], "Two things"] = (1, "a"), rate: Optional[float] = 0.5, top: int = None,
) -> NotImported:
    """Plan a trip.

    Args:
        stays (list): Where to sleep,
            note: in order.
        unit: For distances.

    Returns:
        The plan.
    """
    return repr((stays, at, unit, colour, pair, rate, top))
'''
    assert "passed 1 test" in await maker.create(
        code, "trip", tests="async def test_it(): await plan([], {})"
    )
    spec = (await maker.store.body_of("trip", (await maker.store.history("trip")).version())).spec
    schema = json.loads(spec.parameters)
    given = schema["properties"]
    assert (spec.description, schema["required"]) == ("Plan a trip. Returns: The plan.", ["stays", "at"])
    assert given["stays"]["description"] == "Where to sleep, note: in order."
    assert given["unit"] == {
        "type": "string",
        "enum": ["km", "mi"],
        "description": "For distances.",
        "default": "km",
    }
    assert given["rate"] == {"anyOf": [{"type": "number"}, {"type": "null"}], "default": 0.5}
    assert (given["pair"]["description"], given["pair"]["default"]) == ("Two things", [1, "a"])
    arguments = {"stays": [{"start": "2030-01-02"}], "at": {"a": {"x": 1}}, "colour": "red", "pair": [2, "b"]}
    assert await maker.use("trip", **arguments, top=None) == (
        "([Stay(start=datetime.date(2030, 1, 2), nights=1)], {'a': {'x': 1}}, 'km', <Colour.RED: 'red'>, "
        "(2, 'b'), 0.5, None)"
    )
    assert "Wrong arguments" in await maker.use("trip", **arguments, unit="ly")
    for text in (
        ":param int n: How\n        many.",
        "Parameters\n    ----------\n    n : int\n        How many.",
    ):
        await maker.create(f'def job(n: int):\n    """Count.\n\n    {text}\n    """')
        spec = (await maker.store.body_of("job", (await maker.store.history("job")).version())).spec
        assert spec.description == "Count." and '"description":"How many."' in spec.parameters
