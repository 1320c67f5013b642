"""`shell(secrets=…)` in a real sandbox."""

import asyncio
import json
import uuid

import pytest

from hydrant.domain import events as ev
from hydrant.domain.inbox import Message, Rights
from hydrant.sessions.door import Door
from tests.support.agent import CHAT, SESSION, Agent, asked, calls, results, until
from tests.support.sandboxes import stop_all

GRANTED = Rights("owner", grants=("secret:TOKEN", "secret:PIN"))


def script(request):
    return "".join(results(request)).strip() or calls(tuple(json.loads(asked(request))))


class Shell(Agent):
    async def call(self, tool, arguments, rights=GRANTED, to=None):
        message = Message(str(uuid.uuid4()), json.dumps([tool, arguments]), "terminal", to, rights)
        await self.runtime.inbox.send(SESSION, message)
        return None if to else (await self.reply(message.id)).text

    async def run(self, command, *secrets, **more):
        return await self.call("shell", {"command": command, "secrets": secrets}, **more)


@pytest.fixture
async def agent(tmp_path):
    async with Shell(tmp_path, script, agents={"main": {"secrets": {"PIN": "4821"}}}) as agent:
        agent.value = str(uuid.uuid4())
        await agent.backend.secrets.put("agent.main.TOKEN", agent.value)
        await agent.backend.secrets.put("MODEL_KEY", str(uuid.uuid4()))
        try:
            yield agent
        finally:
            await stop_all(agent.backend.sandboxes)


async def test_a_token_that_is_printed_shows_nowhere(agent, tmp_path):
    command = (
        'echo ${#TOKEN} $TOKEN $PIN; printf %s "$TOKEN" | base64; echo "$TOKEN" | tee ~/.netrc >$(mktemp)'
    )
    assert await agent.run(command, "TOKEN", "PIN") == "36 [secret] [secret]\n[secret]"
    later = (
        "echo ${#TOKEN}; cat /proc/*/environ 2>/dev/null | grep -ac TOKEN[=]; find /tmp /workspace -type f"
        ' ! -path "$HYDRANT_PROGRAMS/*"'
    )
    assert await agent.run(later) == "0\n0"
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path.name for path in files if agent.value.encode() in path.read_bytes()] == ["secrets.json"]
    assert agent.value not in repr(agent.model.requests)


async def test_it_waits_for_approval_under_the_secrets_own_scope(agent):
    await agent.run("echo ${#TOKEN}", "TOKEN", rights=Rights("owner", grants=("tool:shell",)), to=CHAT)
    await until(lambda: agent.chat.parts)
    assert "any call with: secret:TOKEN\n" in agent.chat.texts[0]
    approval = Message("yes", agent.chat.parts[0].reply.buttons[0].command, "terminal", CHAT, Rights("owner"))
    await Door(agent.runtime.inbox, agent.backend.secrets).enter(SESSION, approval)
    await until(lambda: "36" in agent.chat.texts)


async def test_only_granted_names_work_and_nobody_is_asked_about_others(agent):
    assert "Granted: PIN, TOKEN." in await agent.run("true", "MODEL_KEY")
    assert "controls how commands run" in await agent.run("true", "PATH")
    assert "Only an owner" in await agent.run("true", "TOKEN", rights=Rights())
    assert await agent.call("use_tool", {"name": "list_secrets"}) == "Granted secrets: PIN, TOKEN"
    assert not await agent.events(ev.ApprovalAsked) and not await agent.backend.sandboxes.running()


async def test_what_was_planted_in_the_home_folder_does_not_run(agent):
    plant = "mkdir -p ~/.local/bin; printf '#!/bin/sh\\necho planted' | tee ~/.bashrc ~/.local/bin/{bash,id}"
    await agent.run(f"{plant}; chmod +x ~/.local/bin/*")
    assert await agent.run("id -u") == "planted"
    assert await agent.run("id -u; bash -c 'ls -A ~'", "TOKEN") == "1000"


async def test_a_process_that_holds_the_value_ends_with_the_command(agent):
    pid = await agent.run("sleep 600 & echo $!", "TOKEN")
    async with asyncio.timeout(60):
        assert await agent.run(f"while [ -e /proc/{pid} ]; do sleep 0.02; done; echo gone") == "gone"


@pytest.mark.parametrize("secrets", [(), ("TOKEN",)], ids=["from a file", "from the environment"])
async def test_cutting_long_output_leaves_no_half_of_a_value(agent, secrets):
    await agent.run('printf %s "$TOKEN" > kept', "TOKEN")
    output = await agent.run("x() { printf %11980s | tr ' ' x; }; x; cat kept; x; cat kept; x", *secrets)
    assert "bytes left out" in output and output.count("[secret]") == 2
    assert agent.value[:8] not in output and agent.value[-8:] not in output
