import pytest

from hydrant.domain import events as ev
from hydrant.domain.errors import ToolError
from hydrant.sessions.tasks import roles
from tests.subagents.team import Team
from tests.support.agent import asked, calls, config, context_and_text, results
from tests.support.virtual_time import in_virtual_time

MODELS = {name: {"provider": "openai", "model": f"{name}-1"} for name in ("big", "quick", "usual")}
TIERED = {"models": MODELS, "tiers": {"primary": "big", "fast": "quick", "daily": "usual"}}

# Model-labelled, and written after the patterns, which were not changed for them.
TASKS = {
    "reading": [
        "Go through the three PDFs in /workspace/in and pull out every invoice total.",
        "Summarize the changelog since version 4.",
        "What does the README say about proxies?",
        "Look up the opening hours of the city library.",
        "Find all callers of parse_header in the repo.",
        "Lies den Vertrag und nenne die Kündigungsfrist.",
        "Cherche les trois articles les plus cités sur ce sujet.",
        "请总结这份报告的要点",
        "Найди в логах все строки про оплату.",
    ],
    "writing": [
        "Draft a polite reply declining the offer.",
        "Using notes.md, write a 300-word blog post.",
        "Add a --json flag to the export script.",
        "Translate the FAQ into Italian.",
        "Read spec.md and implement the parser.",
        "Escribe un correo de bienvenida para clientes nuevos.",
        "Verfasse eine kurze Einladung zum Sommerfest.",
        "この機能のドキュメントを書いてください",
    ],
    "review": [
        "Review the diff on branch login for security problems.",
        "Proofread chapter two.",
        "Is there anything wrong with this migration? Be strict.",
        "Check that the figures in the report match the CSV.",
        "Prüfe den Text auf Widersprüche.",
        "Revise o contrato e aponte cláusulas abusivas.",
        "帮我审查这段代码",
    ],
    "advice": [
        "Should we use Postgres or DynamoDB for this?",
        "Recommend a laptop under 900 euros.",
        "What would you do about a teammate who misses deadlines?",
        "Give the pros and cons of a monorepo.",
        "Conseille-moi une stratégie de sauvegarde.",
        "Посоветуй, как назвать проект.",
    ],
    "debug": [
        "Fix the failing test in test_dates.py.",
        "Find out why the nightly job crashes.",
        "The server returns 502 after deploys. Track down the cause.",
        "Diagnose the memory leak in the worker.",
        "Behebe den Fehler beim Export.",
        "修复登录页面的崩溃问题",
    ],
    "general": [
        "Convert all PNG files in img/ to WebP.",
        "Run the test suite and tell me the result.",
        "Compute the 40th Fibonacci number.",
        "Download the archive and unpack it.",
        "Benenne die Dateien nach ihrem Datum um.",
    ],
}


def test_most_roles_are_inferred_and_none_wrongly_goes_to_the_fast_model():
    found = [(role, roles.infer(task)) for role, tasks in TASKS.items() for task in tasks]
    assert sum(wanted == inferred for wanted, inferred in found) >= 0.8 * len(found)
    assert {wanted for wanted, inferred in found if inferred == "reading"} == {"reading"}


@pytest.mark.parametrize(
    ("given", "settings", "routed"),
    [
        ({}, {}, ("reading", "quick")),
        ({"role": "debug"}, {}, ("debug", "big")),
        ({"role": "general"}, {}, ("general", "usual")),
        ({}, {"roles": {"reading": "daily"}}, ("reading", "usual")),
        ({"model": "big"}, {}, ("reading", "big")),
        ({"model": "usual-1"}, {}, ("reading", "usual")),
    ],
)
def test_a_task_goes_to_its_role_s_tier_unless_it_names_a_model(given, settings, routed):
    assert roles.route(config(**TIERED, **settings), "Summarise it.", **given) == routed


@pytest.mark.parametrize(
    ("given", "told"), [({"model": "gpt"}, "big, quick, usual"), ({"role": "boss"}, "reading, writing")]
)
def test_an_unknown_model_or_role_is_refused_with_the_choices(given, told):
    with pytest.raises(ToolError, match=told):
        roles.route(config(**TIERED), "x", **given)


@in_virtual_time
async def test_each_level_asks_its_own_model_and_is_told_its_role(tmp_path):
    below = {"go": {"task": "Summarise it."}, "Summarise it.": {"task": "Mend it.", "role": "debug"}}

    def script(request):
        task = below.get(asked(request))
        return "".join(results(request)) or (calls(("spawn_agent", task)) if task else "ok")

    async with Team(tmp_path, script, **TIERED, limits={"subagent_depth": 2}) as agent:
        assert (await agent.ask("go")).text == "ok"
        used = {asked(each): context_and_text(each)[0] for each in agent.model.requests}
        epochs = [(await agent.events(ev.EpochStarted, task.session))[0] for task in await agent.tasks()]
        listed = await agent.say("/tasks")
    assert roles.GUIDANCE["reading"] in used["Summarise it."]
    assert roles.GUIDANCE["debug"] in used["Mend it."]
    assert ("reading, quick)" in listed, "debug, big)" in listed) == (True, True)
    assert [epoch.model.split("/")[1] for epoch in epochs] == ["quick-1", "big-1"]


@in_virtual_time
async def test_a_member_cannot_reach_a_dearer_model_through_a_sub_agent(tmp_path):
    def script(request):
        if asked(request) == "task":
            return "done"
        return "".join(results(request)) or calls(("spawn_agent", {"task": "task", "model": asked(request)}))

    async with Team(tmp_path, script, models=MODELS, tiers={"primary": "usual", "fast": "quick"}) as team:
        assert "Only an owner" in await team.say("big", role="member")
        assert (await team.say("quick", role="member"), await team.say("big")) == ("done", "done")
