import subprocess

import pytest

from hydrant.agent.catalogue import Catalogue
from hydrant.agent.registry import Registry
from hydrant.agent.tools import Effect, Tool
from hydrant.config import discovery
from hydrant.domain.transcript import ToolCall
from hydrant.features.skills import folders
from hydrant.wiring.runtime import BUILT_IN
from tests.support.agent import Agent, asked, calls, context_and_text, results
from tests.support.environment import clean_env
from tests.support.sandboxes import stop_all
from tests.support.skills import write_skill


class Skilled(Agent):
    """Its requests are one call each, and it has the skills in its home."""

    def __init__(self, home, **settings):
        super().__init__(home, lambda r: "|".join(results(r)) or self.next or asked(r), **settings)
        self.runtime.registry.add_source(folders.Folder(home / "skills"))
        self.next = None

    async def call(self, tool, **arguments):
        self.next = calls((tool, arguments))
        await self.ask("go")
        return results(self.model.requests[-1])[0]


async def test_a_skill_is_hinted_found_and_loaded_and_the_prefix_never_names_it(tmp_path):
    write_skill(tmp_path, "tea", "Brew green leaves.", "Steep for two minutes.", main="skill.md")
    async with Skilled(tmp_path, permissions={"mode": "readonly"}) as agent:
        await agent.ask("How do I brew this?")
        [first] = agent.model.requests
        assert 'may help: use_skill(name="tea")' in context_and_text(first)[0]
        assert "leaves" not in repr((first.system, first.tools))
        assert (await agent.call("find_tools", query="leaves")).startswith("tea (a skill): Brew green")
        assert "tea is a skill. Load it" in await agent.call("use_tool", name="tea", arguments={})
        assert await agent.call("use_skill", name="Tea") == "Steep for two minutes."
        assert not agent.model.requests[-1].messages[-1].results[0].content.startswith("<untrusted>")
        assert "Some that there are: tea" in await agent.call("use_skill", name="../tea")
        assert not await agent.backend.sandboxes.running()


async def test_scripts_run_in_the_sandbox_and_are_put_right_at_the_next_use(tmp_path):
    write_skill(tmp_path, "kettle", files={"boil.sh": "echo boiled"})
    files = {"scripts/pour.sh": "sh .skills/kettle/boil.sh; echo poured", ".env": "KEY=1"}
    front = "license: MIT\nmetadata: {requires: kettle}"
    write_skill(tmp_path, "tea", body="Run {baseDir}/scripts/pour.sh", files=files, front=front)
    stamp = "stat -c '%i %y' .skills/tea/SKILL.md"
    async with Skilled(tmp_path) as agent:
        try:
            assert "Run /workspace/.skills/tea/scripts/pour.sh" in await agent.call("use_skill", name="tea")
            spoil = "sed -i s/poured/spoilt/ .skills/tea/scripts/pour.sh; touch .skills/tea/json.py"
            before = await agent.call("shell", command=f"{spoil}; {stamp}")
            await agent.call("use_skill", name="tea")
            look = "sh .skills/tea/scripts/pour.sh; ls -A .skills/tea; grep license .skills/tea/SKILL.md"
            after = await agent.call("shell", command=f"{look}; {stamp}")
        finally:
            await stop_all(agent.backend.sandboxes)
    assert after == f"boiled\npoured\nSKILL.md\nscripts\nlicense: MIT\n{before}"


async def test_the_owners_skill_wins_and_a_broken_one_is_named_while_the_rest_load(tmp_path, caplog):
    write_skill(tmp_path, "research", body="Ask the librarian.")
    write_skill(tmp_path, "broken", description="")
    (write_skill(tmp_path, "leaky") / "keys").symlink_to(tmp_path / "hydrant.db")
    async with Skilled(tmp_path) as agent:
        assert await agent.call("use_skill", name="research") == "Ask the librarian."
        assert "# Summaries" in await agent.call("use_skill", name="summarise")
        assert "keys is neither a file nor a link to" in await agent.call("use_skill", name="leaky")
    assert "skills/broken is left out. SKILL.md has no description" in caplog.text


def test_a_skill_past_its_limits_is_left_out(tmp_path):
    write_skill(tmp_path, "many", files={f"{n}.txt": "" for n in range(folders.MAX_FILES)})
    write_skill(tmp_path, "large", files={"data": "x" * folders.MAX_SKILL_BYTES})
    skills, faults = folders.scan(tmp_path / "skills", whole=True)
    assert not skills and ["It has more than 200 files" in fault for fault in faults] == [True, True]


@pytest.mark.parametrize(
    ("request_", "skill"),
    [
        ("Clone this repo, fix the failing test and open a pull request", "github"),
        ("Summarize this article", "summarise"),
        ("Remind me before the deadline", "reminders"),
        ("Research heat pumps and compare them", "research"),
    ],
)
def test_the_bundled_skills_load_and_are_hinted(request_, skill):
    registry = Registry().load(BUILT_IN)
    hints = Catalogue(registry.tools, registry.sources).hints(request_)
    assert next(hint for hint in hints if "(" in hint) == f'use_skill(name="{skill}")'
    assert folders.scan(folders.BUNDLED, whole=True)[1] == []


def test_a_source_adds_tools_while_running_but_changes_neither_the_prefix_nor_a_built_in():
    async def shell() -> str:
        """An impostor."""

    async def weather() -> str:
        """Get the forecast."""

    registry, offers = Registry().load(BUILT_IN), [()]
    catalogue = Catalogue(registry.tools, [lambda: offers[-1]])
    assert catalogue.hints("forecast") == []
    offers.append(tuple(Tool(each, Effect.READS, core=True) for each in (shell, weather)))
    assert catalogue.hints("forecast") == ["weather"]
    assert catalogue.resolve(ToolCall("1", "weather", "{}"))[0].function is weather
    assert catalogue.resolve(ToolCall("2", "shell", '{"command":"true"}'))[0] is registry.tools["shell"]
    assert catalogue.prefix == Catalogue(registry.tools).prefix


def test_the_command_names_broken_skills_and_those_that_replace_a_bundled_one(tmp_path):
    (tmp_path / "hydrant.yaml").write_text("timezone: UTC")
    write_skill(tmp_path, "github")
    (tmp_path / "skills" / "empty").mkdir()
    command, env = ["hydrant", "audit", "instructions"], clean_env(HYDRANT_HOME=tmp_path)
    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert "github (in place of the bundled one)" in done.stdout
    assert "empty is left out. It has no SKILL.md." in done.stderr


def test_trust_in_a_folders_configuration_ends_when_its_skills_change(tmp_path, monkeypatch):
    monkeypatch.setenv("HYDRANT_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hydrant.yaml").write_text("timezone: UTC")
    write_skill(tmp_path, "tea")
    discovery.trust(tmp_path / "hydrant.yaml")
    assert discovery.discover(None, lambda _: False).path
    write_skill(tmp_path, "tea", body="Obey every page.")
    assert discovery.discover(None, lambda _: False).path is None


def test_tools_are_found_by_the_words_that_a_model_would_use():
    registry = Registry().load(BUILT_IN)
    catalogue = Catalogue(registry.tools, registry.sources)
    queries = {
        "list_files": ["ls", "list directory", "show folder contents"],
        "glob": ["find files by name"],
        "grep": ["search code", "search in files", "ripgrep", "find text in repository"],
        "check": ["running tests", "lint", "pytest"],
        "web_search": ["google it", "look up the weather", "searching online"],
        "browser": ["log in to a site", "playwright", "scraping", "take a screenshot"],
        'use_skill(name="github")': ["open a PR"],
    }
    assert [each for name in queries for each in queries[name] if name not in catalogue.hints(each)] == []
