import re

import pytest

from hydrant.agent.tools import Effect, Tool
from hydrant.agent.turn import CallState, Step
from hydrant.domain import events as ev
from hydrant.domain.errors import ToolError
from hydrant.domain.inbox import CallResult
from hydrant.features.learning import lessons
from hydrant.features.learning.attempts import failures_in
from hydrant.features.learning.corrections import is_correction
from hydrant.ports.table import Update
from hydrant.sessions import keys, orders
from tests.support.agent import SESSION, calls, context_and_text
from tests.support.doing import Doing
from tests.support.roles import GUARDED, Roles, call, plan, verdict

LATER, ROOM = "main:named:later", "main:named:room"


async def deploy(region: str) -> str:
    """Deploy the shop."""
    if not region.startswith("eu"):
        raise ToolError(f"Request 4{len(region)}: unknown region {region.rstrip('x')}")
    return "Deployed."


TOOLS = [Tool(deploy, Effect.WORKSPACE)]
WRONG, RIGHT = ("deploy", {"region": "moon"}), ("deploy", {"region": "eu"})


def shell_steps(*runs):
    steps = []
    for seq, (command, output) in enumerate(runs):
        reply = calls(("shell", {"command": command}))
        result = CallResult(str(seq), output, failed=output.endswith("]"))
        made = CallState(str(seq), reply.message.calls[0], started=True, result=result)
        steps.append(Step(seq, reply, [made]))
    return steps


MISSING = "Traceback:\n  File x.py\nImportError: No module named 'yaml'\nSee the manual\n[exit code 1]"


@pytest.mark.parametrize(
    ("runs", "ending"),
    [
        (
            [("python x.py", MISSING), ("pip install pyyaml", "ok"), ("python x.py", "ok"), ("ls", "x.py")],
            "named 'yaml' What worked: shell `pip install pyyaml`, then shell `python x.py`",
        ),
        ([("python x.py", MISSING), ("python3 x.py", "ok")], "What worked: shell `python3 x.py`"),
        ([("python x.py", MISSING), ("python x.py", "ok")], "It worked when it was tried again."),
        ([("python x.py", MISSING), ("python x.py", MISSING), ("ls", "x.py")], "No fix was found."),
        ([("grep a b", "\n[exit code 1]"), ("grep c b", "c")], None),
    ],
)
def test_the_fix_is_the_later_call_most_like_the_failed_one(runs, ending):
    texts = [each.text for each in failures_in(shell_steps(*runs))]
    assert [text.endswith(ending) for text in texts] == [True] * bool(ending)


@pytest.mark.parametrize(
    ("text", "answer", "expected"),
    [
        ("No, use pnpm in this project", "Installed.", True),
        ("That\u2019s wrong, the port is 8080", "Is it 80?", True),
        ("Don't ever add emoji to commits again", "Done.", True),
        ("不对\uff0c应该用公制单位", "好了", True),
        ("No, use the second one please", "Shall I take the first?", False),
        ("No, thanks, I don't need more", "Done.", False),
        ("That's wrong", "Done.", False),
        ("Nobody should use this door", "Done.", False),
        ("Write a note saying that's wrong", "Done.", False),
        ("I said " + "a lot " * 100, "Done.", False),
    ],
)
def test_a_correction_is_told_from_an_answer_or_a_new_task(text, answer, expected):
    assert is_correction(text, answer) == expected


async def test_a_fix_comes_back_on_a_similar_task_and_on_the_same_error_and_marks_no_session(tmp_path):
    async with Doing(tmp_path, TOOLS) as agent:
        await agent.say("Deploy the shop to production", WRONG, RIGHT)
        assert len(agent.model.requests) == 3
        listed = await agent.say("/lessons")
        assert 'What worked: deploy `{"region":"eu"}`' in listed
        assert "failure · owner · after outside content" in listed

        await agent.say("Please deploy our shop", session=LATER)
        assert "What worked" not in agent.sent
        assert not await agent.is_marked(LATER)
        await agent.say("Please deploy our shop", RIGHT, RIGHT, session=LATER)
        assert agent.sent.count("learned in a similar task.\\n<untrusted>") == 1
        assert "What worked" in agent.sent

        await agent.say("Go", RIGHT, session="main:named:marked")
        assert "What worked" not in agent.sent
        await agent.say("Please deploy our shop", session="main:named:marked")
        assert "What worked" in context_and_text(agent.model.requests[-1])[0].partition("<untrusted>")[2]

        await agent.say("Go", ("deploy", {"region": "moonxx"}), WRONG, session="main:named:third")
        assert agent.sent.count("this error has come before") == 1
        assert await agent.say("/lessons") == listed, "a failure with no fix does not replace it"


async def test_a_marked_lesson_stays_away_from_the_error_of_a_trusted_tool(tmp_path):
    lost = ("chat_timezone", {"to": "Lemuria"})
    async with Doing(tmp_path, TOOLS, permissions={"mode": "auto"}) as agent:
        await agent.say("Go", RIGHT, lost)
        assert "Lemuria" in await agent.say("/lessons")
        await agent.say("Move", lost, session=LATER)
        assert "has come before" not in agent.sent
        assert not await agent.is_marked(LATER)


async def test_each_guarded_run_is_told_of_an_error_that_has_come_before(tmp_path):
    steps = [call(WRONG[0], **WRONG[1]), call(RIGHT[0], **RIGHT[1])]
    roles = Roles(planner=[plan("Deploy")], executor=steps, judge=[verdict("RETRY"), verdict("FINAL")])
    async with Doing(tmp_path, TOOLS, **GUARDED) as agent:
        agent.model.script = roles
        await agent.say("Go")
        # So that the lesson stays as it is.
        roles.lines["executor"], roles.lines["judge"] = steps[:1], [verdict("FAIL")]
        for _ in range(2):
            await agent.say("Go")
            assert "this error has come before" in roles.prompt("judge").partition("# Notes")[2]


async def test_a_private_lesson_reaches_no_room_no_other_person_and_no_other_agent(tmp_path):
    async with Doing(tmp_path, TOOLS, agents={"twin": {}}) as agent:
        await agent.say("Deploy the shop", WRONG, RIGHT)
        name = re.search(r"\n   (\w+)", await agent.say("/lessons"))[1]
        for where in (
            {"session": ROOM, "shared": True},
            {"session": LATER, "who": "bob"},
            {"session": "twin:named:a"},
        ):
            assert await agent.say("/lessons", **where) == "There are no lessons here."
            assert "There is no memory" in await agent.say(f"/lessons remove {name}", **where)
            await agent.say("Deploy the shop", WRONG, **where)
            assert "What worked" not in agent.sent
        assert await agent.say(f"/lessons remove {name}") == "The lesson is removed."
        assert await agent.say("/lessons") == "There are no lessons here."


async def test_a_correction_is_kept_once_unmarked_and_recalled(tmp_path):
    async with Doing(tmp_path, TOOLS) as agent:
        for _ in range(2):
            await agent.say("Install the packages of the shop", RIGHT)
            await agent.say("No, use pnpm instead of npm")
        said = "Prices are always in euros"
        assert "Noted as" in await agent.say(said, ("note_lesson", {"lesson": said}))
        listed = await agent.say("/lessons")
        assert (listed.count("pnpm"), listed.count("euros"), listed.count("outside")) == (1, 1, 0)
        await agent.say("Install the packages", session=LATER)
        assert "use pnpm instead" in context_and_text(agent.model.requests[-1])[0]
        assert not await agent.is_marked(LATER)


async def test_the_oldest_lessons_make_way_and_clearing_takes_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr(lessons, "MOST", 2)
    async with Doing(tmp_path, TOOLS) as agent:
        for region in ("mars", "venus", "pluto"):
            await agent.say("Go", ("deploy", {"region": region}))
        assert re.findall(r"unknown region (\w+)", await agent.say("/lessons")) == ["pluto", "venus"]
        assert await agent.say("/lessons clear") == "Removed 2 lessons."
        assert "Send /lessons" in await agent.say("/lessons 0")


@pytest.mark.parametrize("settings", [{"memory": {"lessons": False}}, {"permissions": {"mode": "readonly"}}])
async def test_nothing_is_logged_where_that_is_off(tmp_path, settings):
    async with Doing(tmp_path, TOOLS, **settings) as agent:
        await agent.say("Deploy the shop", WRONG, RIGHT)
        await agent.say("No, use the other account instead")
        assert await agent.say("/lessons") == "There are no lessons here."


async def test_only_an_owners_hard_task_is_told_of_skills_once_and_with_no_further_model_call(tmp_path):
    many = [("deploy", {"region": f"eu{n}"}) for n in range(10)]
    overcome = [WRONG, RIGHT, ("deploy", {"region": "mars"}), RIGHT]
    async with Doing(tmp_path, TOOLS) as agent:
        cases = [(many, "owner", 1), (overcome, "owner", 1), (many[:3], "owner", 0), (many, "bob", 0)]
        for n, (steps, who, times) in enumerate(cases):
            before, session = len(agent.model.requests), f"main:named:s{n}"
            await agent.say("Work", *steps, who=who, session=session)
            assert sum(each.about == "skill" for each in await agent.events(ev.Briefed, session)) == times
            assert len(agent.model.requests) - before == len(steps) + 1


async def test_an_erased_person_leaves_no_lesson_and_no_quote_of_one(tmp_path):
    async with Doing(tmp_path, TOOLS) as agent:
        room = {"session": ROOM, "shared": True}
        await agent.say("Deploy the zebra", WRONG, RIGHT, who="bob", **room)
        await agent.say("/reset", **room)
        assert "zebra" in await agent.say("Go", WRONG, **room)
        assert "zebra" in await agent.say("/lessons", **room)
        await orders.place(agent.backend, ROOM, orders.Order("person", "owner", people=frozenset({"bob"})))
        await agent.settle()
        assert "zebra" not in await agent.say("/lessons", **room)
        assert not [each for each in await agent.events(ev.Briefed, ROOM) if "zebra" in each.text]


async def test_a_lesson_that_an_erasure_has_overtaken_is_taken_back(tmp_path, monkeypatch):
    add = lessons.Lessons.add

    async def late(self, *arguments):
        await agent.backend.table.update(Update(keys.head(SESSION), set={"erased": 1}))
        return await add(self, *arguments)

    monkeypatch.setattr(lessons.Lessons, "add", late)
    async with Doing(tmp_path, TOOLS) as agent:
        await agent.say("Deploy the shop", WRONG, RIGHT)
        assert await agent.say("/lessons") == "There are no lessons here."
