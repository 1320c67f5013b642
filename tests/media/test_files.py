"""Files into the workspace, and out of it to the chat."""

import hashlib
import json
import random

import pytest

from hydrant.domain import events as ev
from hydrant.domain.redaction import conceal
from hydrant.ports.channels import Refused, TryLater
from hydrant.sandbox import lifecycle
from tests.support.agent import SESSION
from tests.support.model_server import Calls

LARGE = b"\0" + random.Random(1).randbytes(1_500_000)


def use(name, **arguments):
    return f"use {json.dumps({'name': name, 'arguments': arguments})}"


@pytest.fixture(autouse=True)
def script(server):
    def script(request):
        if request.results:
            return request.results[0]
        _, found, arguments = request.last_user.rpartition("\nuse ")
        return Calls(("use_tool", arguments)) if found else "ok"

    server.script = script


async def test_uploads_appear_at_the_next_command_and_come_back_whole(start, launcher):
    agent = await start(sandboxes=launcher)
    await agent.say("keep", agent.file("$(x) é.bin", LARGE), agent.file("..", b"dots"))
    assert not await lifecycle.find(agent.runtime.services, SESSION)
    listed = await agent.say(
        use("shell", command="sha256sum uploads/x_e.bin; cat uploads/file; rm uploads/file")
    )
    assert listed.endswith(f"{hashlib.sha256(LARGE).hexdigest()}  uploads/x_e.bin\ndots")
    assert await agent.say(use("shell", command="ls uploads"), agent.file("new", b"1")) == "new\nx_e.bin"

    agent.chat.faults = [TryLater("busy", 0.01)]
    sent = await agent.say(use("send_file", path="/workspace/uploads/x_e.bin", caption="Here"))
    assert sent == "Sent x_e.bin (1,500,001 bytes)."
    part = agent.chat.parts[-2]
    assert (part.file.name, part.text, part.data == LARGE) == ("x_e.bin", "Here", True)


async def test_what_must_not_or_cannot_be_sent_is_refused(start, local):
    conceal(secret := "7d1e9a52-workspace-secret")
    agent = await start(sandboxes=local, permissions={"deny": {"paths": ["*.pem"]}})
    make = "echo 1 > k.pe$'m'; ln -s k.p* link; mkfifo pipe; touch empty"
    make += "; truncate -s 26M huge; cp uploads/s ."
    await agent.say(use("shell", command=make), agent.file("s", secret.encode()))
    for path, reason in {
        "a/../k.pem": "*.pem",
        "link": "*.pem",
        "pipe": "not a regular file",
        "empty": "has 0 bytes",
        "huge": "has 27,262,976 bytes",
        "absent": "No such file",
        "../etc/passwd": "under /workspace",
        "s": "value of a secret",
    }.items():
        assert reason in await agent.say(use("send_file", path=path))
    assert not any(part.file for part in agent.chat.parts)


async def test_a_refused_file_is_not_reported_as_sent(start, local):
    agent = await start(sandboxes=local)
    await agent.say(use("shell", command="echo 1 > a.txt"))
    agent.chat.faults = [Refused("too large")]
    assert await agent.say(use("send_file", path="a.txt")) == "a.txt was not sent: too large"
    assert agent.chat.texts[-2] == "The file a.txt could not be sent (too large)."

    await agent.say(use("send_file", path="a.txt", caption="word " * 150))
    assert [(len(part.text), part.data) for part in agent.chat.parts[-3:-1]] == [(750, b""), (0, b"1\n")]

    await agent.say(use("send_file", path="a.txt"), to=None)
    reply = (await agent.events(ev.Reply))[-2]
    assert (reply.to, await agent.backend.blobs.get(reply.files[0].blob)) == (None, b"1\n")


async def test_a_very_long_answer_comes_as_a_few_messages_and_a_file(start, server):
    server.script = lambda request: "word " * 20_000
    agent = await start()
    answer = await agent.say("write")
    assert [part.data.decode() for part in agent.chat.parts] == ["", "", "", answer]
    assert [part.last for part in agent.chat.parts] == [False, False, False, True]
