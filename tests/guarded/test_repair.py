import json
from typing import Literal

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hydrant.agent.catalogue import Catalogue
from hydrant.agent.tools import Effect, Tool
from hydrant.domain import events as ev
from hydrant.domain import loose_json
from hydrant.domain.errors import ToolError
from hydrant.domain.transcript import AssistantMessage, ModelReply, ToolCall, ToolSpec
from hydrant.providers.calls import checked_calls
from tests.support.agent import results
from tests.support.deeds import Chat


class Part(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    depends_on: list[str] = []


async def read_file(path: str, limit: int = 10) -> str: ...
async def read_files(paths: list[str]) -> str: ...
async def weather(city: str, unit: Literal["metric", "imperial"] = "metric") -> str: ...
async def shell(command: str, background: bool = False) -> str: ...
async def build(parts: list[Part], name: str | None = None) -> str: ...


CATALOGUE = Catalogue(
    {each.__name__: Tool(each, Effect.READS) for each in (read_file, read_files, weather)}
    | {each.__name__: Tool(each, Effect.WORKSPACE) for each in (shell, build)}
)
LS = "shell", {"command": "ls", "background": False}
OSLO = "weather", {"city": "Oslo", "unit": "metric"}


def resolved(name, arguments, catalogue=CATALOGUE, cut_off=False):
    written = arguments if isinstance(arguments, str) else json.dumps(arguments)
    tool, checked = catalogue.resolve(*checked_calls([("1", name, written)], cut_off))
    return tool.name, msgspec.to_builtins(checked)


@pytest.mark.parametrize(
    ("name", "arguments", "meant"),
    [
        ("shell", "{'command': 'ls', 'background': False,}", LS),
        ("shell", '```json\n{command: "ls" // list\n}\n```', LS),
        ("shell", '{"command": "ls"}}', LS),
        ("shell", '{"command": "ls"}{"command": "ls"}', LS),
        ("shell", json.dumps('{"command": "ls"}'), LS),
        ("functions.shell", {"command": "ls"}, LS),
        ("shell<|channel|>commentary", {"cmd": "ls"}, LS),
        ("Shell", {"Command": "ls", "background": "false"}, LS),
        ("shell", {"comand": "ls", "background": None}, LS),
        ("shell", {"arguments": {"command": "ls"}}, LS),
        ("shell", {"name": "shell", "parameters": '{"command": "ls"}'}, LS),
        ("use_tool", {"name": "use_tool", "arguments": {"name": "shell", "arguments": {"cmd": "ls"}}}, LS),
        ("use_tool", {"tool": "shell", "command": "ls"}, LS),
        ("use_tool", {"name": "shell", "arguments": "{'command': 'ls'}"}, LS),
        ("wether", {"city": "Oslo", "unit": "Metric"}, OSLO),
        ("readFile", {"file_path": 2024, "limit": "5"}, ("read_file", {"path": "2024", "limit": 5})),
        ("read_files", {"path": "a.txt"}, ("read_files", {"paths": ["a.txt"]})),
        (
            "build",
            {"parts": '[{"name": 1, "dependsOn": "b"}]'},
            ("build", {"parts": [{"name": "1", "depends_on": ["b"]}], "name": None}),
        ),
    ],
)
def test_a_slip_with_one_meaning_is_mended(name, arguments, meant):
    assert resolved(name, arguments) == meant


@pytest.mark.parametrize(
    ("name", "arguments", "error"),
    [
        ("shell", '{"command": "rm -r /tmp/bu', "not a valid JSON"),
        ("shell", '{"command": "rm -r build"', "not a valid JSON"),
        ("shell", '{"command": "echo "a" > b"}', "not a valid JSON"),
        ("shell", '{"command": "ls"}{"command": "rm a"}', "not a valid JSON"),
        ("shell", "{'command': 'ls', 'command': 'rm a'}", "not a valid JSON"),
        ("shell", r'{"command": "del C:\new\dir"}', "not a valid JSON"),
        ("shell", {"command": "rm a", "dry_run": True}, "unknown field `dry_run`"),
        ("shell", {"command": "ls", "cmd": "rm a"}, "unknown field `cmd`"),
        ("shell", {"command": ["rm", "a b"]}, "Expected `str`"),
        ("shell", {"name": "weather", "arguments": {"command": "ls"}}, "Wrong arguments for shell"),
        ("use_tool", {"name": "shell", "arguments": {"command": "rm a"}, "dry_run": 1}, "`dry_run`"),
        ("shel", {"command": "ls"}, "Did you mean shell"),
        ("read_filez", {"path": "a"}, "There is no tool"),
        ("read_file", {"path": 1.10}, "Expected `str`"),
        ("read_files", {"paths": "a, b"}, "Expected `array`"),
    ],
)
def test_what_could_mean_something_else_is_refused(name, arguments, error):
    with pytest.raises(ToolError, match=error):
        resolved(name, arguments)


@pytest.mark.parametrize("arguments", ['{"command": "ls"}', "{'command': 'ls'}", '{"command": "l'])
def test_a_cut_off_call_is_never_mended(arguments):
    with pytest.raises(ToolError, match="cut off"):
        resolved("shell", arguments, cut_off=True)


@pytest.mark.parametrize("name", ["read_files", "ReadFiles"])
def test_a_tool_that_the_agent_lacks_is_not_taken_for_its_neighbour(name):
    with pytest.raises(ToolError, match="There is no tool"):
        resolved(name, {"path": "a"}, CATALOGUE.limited(lambda tool: tool != "read_files"))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('"a\n  b \n"', "a\n  b \n"),
        (r'"grep \d+\.py"', r"grep \d+\.py"),
        (r"""'it\'s "so" // }'""", 'it\'s "so" // }'),
    ],
)
def test_text_keeps_every_character(written, meant):
    assert resolved("shell", f"{{command: {written}}}")[1]["command"] == meant


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=60, deadline=None, database=None)
@given(st.dictionaries(st.text(), VALUES, max_size=3), st.booleans())
def test_sound_json_is_read_as_it_is_and_no_beginning_of_it_is_read_at_all(value, escaped):
    text = json.dumps(value, ensure_ascii=escaped)
    assert loose_json.value_of(text) == value
    for end in range(len(text)):
        with pytest.raises(ValueError):
            loose_json.value_of(text[:end])


async def test_the_policy_sees_the_mended_call(tmp_path):
    def script(request):
        made = ToolCall("1", "Delete", '{"arguments": {"file": "/notes"}}')
        return results(request)[0] if results(request) else ModelReply(AssistantMessage(calls=(made,)))

    async with Chat(tmp_path, script, permissions={"deny": {"paths": ["/notes"]}}) as chat:
        assert "has denied" in (await chat.ask("go")).text
        assert [each.withheld for each in await chat.events(ev.ToolFinished)] == ["refused"]
    assert not chat.deeds.done


@pytest.mark.parametrize(
    "nullable", [{"type": ["string", "null"]}, {"anyOf": [{"type": "string"}, {"type": "null"}]}, {}]
)
def test_a_null_that_the_tool_takes_outlasts_the_repair_of_another_argument(nullable):
    async def relay(**arguments): ...

    schema = {"type": "object", "properties": {"id": {"type": "string"}, "assignee": nullable}}
    tool = Tool(relay, Effect.OUTSIDE, given=ToolSpec("assign", "", json.dumps(schema)))
    _, arguments = resolved("assign", {"id": 7, "assignee": None}, Catalogue({"assign": tool}))
    assert arguments == {"id": "7", "assignee": None}


async def pause(name: str, seconds: int | None = 60) -> str: ...


def test_a_null_is_not_traded_for_another_default():
    catalogue = Catalogue({"pause": Tool(pause, Effect.WORKSPACE)})
    assert resolved("pause", {"name": 7, "seconds": None}, catalogue)[1] == {"name": "7", "seconds": None}


@pytest.mark.parametrize(
    "written",
    [
        '{"tool": "sync", "arguments": {"to": {"host": "a"}}}, "dry_run": true}}',
        '{"tool": "shell", "arguments": {"command": "echo "}}" > end.txt"}}',
    ],
)
def test_an_object_that_was_closed_early_is_not_taken_for_the_whole(written):
    with pytest.raises(ValueError, match="closed before its end"):
        list(loose_json.objects_in(written))
