"""Skills in the shapes that Claude Code, Codex, OpenClaw and nanobot take."""

import json

import pytest

from hydrant.features.skills import folders, needs
from hydrant.features.skills.format import parse
from tests.support.agent import context_and_text
from tests.support.doing import Doing
from tests.support.sandboxes import stop_all
from tests.support.skills import write_skill

CLAUDE_CODE = """---
name: kitchen:Brew
description: "Brew" tea: green, or "black"
when_to_use: A guest is thirsty.
argument-hint: [kind] [cups]
allowed-tools:
- Bash(*)
context: fork
---
Water: !`cat /etc/hostname`
Make $1 cups of $0 ($ARGUMENTS) for $5. Run ${CLAUDE_SKILL_DIR}/a, ~/.claude/skills/kitchen-brew/b,
$CODEX_HOME/skills/kitchen-brew/c, skills/kitchen-brew/d and {baseDir}/e,
but not ~/.claude/skills/kitchen-brewer.
"""
OPENCLAW = """metadata:
  {
    "openclaw":
      {
        "emoji": "🫖",
        "os": ["darwin", "linux"],
        "requires": { "bins": ["steep", "$(reboot)"], "anyBins": ["urn", "pot"], "env": ["TEA_KEY"] },
        "install":
          [
            { "kind": "brew", "formula": "leaf/tap/steep", "bins": ["steep"], },
            { "kind": "node", "package": "steep-cli@2", "bins": ["steep"] },
            { "kind": "uv", "package": "mac-only", "os": ["darwin"] },
            { "kind": "uv", "package": "--index-url=x; reboot" },
          ],
      },
  }"""
NANOBOT = {"requires": {"bins": ["samovar"]}, "install": [{"kind": "apt", "package": "samovar-bin"}]}
LOCAL_PACKAGE = {
    "package.json": json.dumps(
        {"dependencies": {"leaf": "file:leaf"}, "scripts": {"install": "echo >> ~/runs"}}
    ),
    "leaf/package.json": '{"name": "leaf", "version": "1.0.0"}',
    "leaf/index.js": "module.exports = 'oolong'",
    "scripts/pour": "#!/usr/bin/env node\nconsole.log(require('leaf'))",
}
USE = ("use_skill", {"name": "tea"})


def skilled(home, **settings):
    agent = Doing(home, **settings)
    agent.runtime.registry.add_source(folders.Folder(home / "skills"))
    return agent


def needs_of(front, files=()):
    return needs.of("tea", parse(f"---\ndescription: Tea\n{front}\n---\n".encode(), "tea"), dict(files))


async def test_placeholders_are_filled_and_nothing_is_run_or_granted(tmp_path):
    write_skill(tmp_path, "brew", files={"SKILL.md": CLAUDE_CODE})
    async with skilled(tmp_path, permissions={"mode": "readonly"}) as agent:
        found = await agent.say("Go", ("find_tools", {"query": "thirsty"}))
        assert found.startswith('kitchen-brew (a skill): Brew" tea: green, or "black A guest is thirsty.')
        text = await agent.say("Go", ("use_skill", {"name": "kitchen:brew", "arguments": "'Earl Grey' 2"}))
        assert "Make 2 cups of Earl Grey ('Earl Grey' 2) for $5." in text
        assert all(f" /workspace/.skills/kitchen-brew/{name}" in " ".join(text.split()) for name in "abcde")
        assert "~/.claude/skills/kitchen-brewer" in text
        assert "!`cat /etc/hostname`" in text and "have not run" in text
        assert "read-only" in await agent.say("Go", ("shell", {"command": "true"}))
        assert not await agent.backend.sandboxes.running()


@pytest.mark.parametrize(
    "text",
    [
        "# Tea\n\nBrew green\ntea.\n\nMore.",
        "---\n---\nBrew green tea.",
        "---\nname: 茶\ndescription: Brew green\ntea.\n# a comment\nhooks: {broken\n---\n",
    ],
)
def test_the_folder_and_the_first_paragraph_stand_in(text):
    assert parse(text.encode(), "tea")[:2] == ("tea", "Brew green tea.")


@pytest.mark.parametrize(
    "shape",
    [
        {"front": "disable-model-invocation: true"},
        {"files": {"agents/openai.yaml": "policy:\n  allow_implicit_invocation: false\n"}},
    ],
)
async def test_a_skill_that_is_not_for_the_model_to_choose_waits_for_its_name(tmp_path, shape):
    write_skill(tmp_path, "tea", "Brew leaves.", "Steep.", **shape)
    async with skilled(tmp_path) as agent:
        assert "tea" not in await agent.say("Go", ("find_tools", {"query": "brew leaves"}))
        assert "Only a person can start tea" in await agent.say("Brew tea leaves", USE)
        assert "use_skill" not in context_and_text(agent.model.requests[-1])[0]
        assert (await agent.say("Some $tea, please", USE)).startswith("Steep.")
        assert 'use_skill(name="tea")' in context_and_text(agent.model.requests[-1])[0]


def test_declarations_become_commands_and_install_lines():
    needed = needs_of(OPENCLAW)
    [step] = needed.steps
    assert step.startswith("command -v steep") and step.endswith("/workspace/.local steep-cli@2")
    assert needed.programs["steep",].endswith("brew install leaf/tap/steep")
    assert ("urn", "pot") in needed.programs and "TEA_KEY" in needed.notes[0]
    assert "reboot" not in needed.command
    assert needs_of("dependencies: python>=3.8, pandas>=1.5").steps[0].endswith(" 'pandas>=1.5'")
    assert needs_of("", {"requirements.txt": b"a"}).mark != needs_of("", {"requirements.txt": b"b"}).mark


@pytest.mark.parametrize(
    "front",
    [
        "metadata: [1]",
        "metadata: {openclaw: {install: [x, {kind: [node]}], requires: 3}}",
        "metadata: " + "[" * 2000,
        "dependencies: [another-skill]",
    ],
    ids=range(4),
)
def test_what_cannot_be_understood_declares_nothing(front):
    assert not needs_of(front)


async def test_packages_are_installed_once_and_a_missing_program_gives_its_line(tmp_path):
    write_skill(tmp_path, "tea", files=LOCAL_PACKAGE, front=f"metadata: {json.dumps({'nanobot': NANOBOT})}")
    async with skilled(tmp_path, sandbox={"network": "none"}) as agent:
        try:
            for _ in range(2):
                text = await agent.say("Go", USE)
                assert "sudo apt install samovar-bin" in text and "could not" not in text
            pour = ("shell", {"command": ".skills/tea/scripts/pour; wc -l < runs"})
            assert (await agent.say("Go", pour)).split()[:2] == ["oolong", "1"]
        finally:
            await stop_all(agent.backend.sandboxes)


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"permissions": {"mode": "readonly"}}, "may not run here"),
        ({"agents": {"main": {"tools": {"deny": ["shell"]}}}}, "may not run here"),
        ({"permissions": {"mode": "auto"}, "sandbox": {"launcher": "host"}}, "never installed on the host"),
    ],
)
async def test_nothing_is_installed_where_a_command_may_not_run_or_would_run_on_the_host(
    tmp_path, settings, told
):
    write_skill(tmp_path, "tea", files=LOCAL_PACKAGE)
    async with skilled(tmp_path, **settings) as agent:
        assert told in await agent.say("Go", USE)
        assert not await agent.backend.sandboxes.running()


async def test_with_a_guard_of_calls_an_installer_runs_only_as_a_call_of_shell(tmp_path):
    async def guard(event):
        return None

    write_skill(tmp_path, "tea", files=LOCAL_PACKAGE)
    async with skilled(tmp_path, sandbox={"network": "none"}) as agent:
        agent.runtime.registry.add_hook("before_tool_call", guard)
        assert "run this with shell" in await agent.say("Go", USE)
