import secrets

import pytest

from hydrant.agent.commands import Invocation, respond
from hydrant.agent.state import State
from hydrant.domain.inbox import Command, Rights, Stop
from hydrant.features.audit import export
from hydrant.sandbox import workspace
from hydrant.sessions import orders
from tests.support.agent import SESSION, Agent, asked, calls, context_and_text, results, until
from tests.support.sandboxes import eventually, stop_all

OTHER = "main:named:other"


def script(request):
    if results(request):
        return results(request)[0].strip()
    match asked(request).partition(": "):
        case "child", _, command:
            return calls(("spawn_agent", {"task": command}))
        case "job", _, command:
            return calls(("shell", {"command": command, "background": True}))
    return calls(("shell", {"command": asked(request)}))


class User(Agent):
    async def shell(self, command, session=SESSION):
        return (await self.ask(command, session)).text

    async def command(self, line, session=SESSION, role="owner"):
        name, _, text = line.removeprefix("/").partition(" ")
        request = Command(secrets.token_hex(8), text, "terminal", None, Rights(role), name=name)
        await self.runtime.inbox.send(session, request)
        self.last = request
        return (await self.reply(request.id, session)).text

    async def erase(self, session=SESSION, **order):
        name = await orders.place(self.backend, session, orders.Order(by="terminal", **order))
        assert not (await eventually(lambda: orders.receipt(self.backend.table, name))).failed


@pytest.fixture
async def user(tmp_path):
    async with User(tmp_path / "home", script) as user:
        yield user
    await stop_all(user.backend.sandboxes)


def traces(home, data):
    return [path for path in home.rglob("*") if path.is_file() and data in path.read_bytes()]


async def test_undo_goes_back_turn_by_turn_and_tells_the_model(user):
    assert "nothing to undo" in await user.command("/undo")
    await user.shell("echo 1 > a; chmod 755 a; ln -s a l; mkdir d; echo x > d/x")
    await user.shell("echo 2 > b")
    turn = await user.send("echo 3 > a; chmod 600 a; rm -r l d; echo x > d; mkdir e; echo n > e/new")
    await user.reply(turn)
    (changed,) = await workspace.changed_in_turn(user.runtime.services, SESSION, turn)
    assert {path: bool(digest) for path, digest in changed.items()} == dict.fromkeys(
        ["a", "d", "e/new"], True
    ) | {"d/x": False}
    await user.shell("ls")
    await user.command("/reset")

    said = await user.command("/undo")
    assert said.splitlines()[1:] == ["Put back: a, d, d/x, l", "Removed: e, e/new"]
    assert await user.shell("cat l d/x b; stat -c %a a; ls e 2>/dev/null; true") == "1\nx\n2\n755"
    assert "/undo" in context_and_text(user.model.requests[-1])[0]
    assert "from 1 to 10" in await user.command("/undo 11")
    assert "last 2 turns" in await user.command("/undo 5")
    assert await user.shell("ls") == "[no output]"


async def test_undo_takes_back_what_a_sub_agent_did(user):
    await user.shell("echo 1 > a")
    await user.shell("child: echo 2 > a; touch b")
    assert (await user.command("/undo")).splitlines()[1:] == ["Put back: a", "Removed: b"]
    assert await user.shell("cat *") == "1"


async def test_undo_stops_the_turns_own_job_which_would_write_its_files_again(user):
    await user.shell("job: sleep 100")
    await user.shell("job: while sleep 0.01; do echo x >> log; done")

    async def has_written():
        return await (await workspace.open_files_of(user.runtime.services, SESSION)).get("log")

    await eventually(has_written)
    assert "Stopped the background job " in await user.command("/undo")
    assert await user.shell("sleep 0.1; ls") == "[no output]"
    assert (await user.command("/jobs")).count("(started") == 1


async def test_undo_waits_for_a_running_turn_and_is_safe_to_run_again(user):
    await user.shell("echo 1 > a")
    await user.shell("echo 2 > a")
    count = len(user.model.requests)
    await user.send("sleep 60")
    await until(lambda: len(user.model.requests) > count)
    assert "still running" in await user.command("/undo")
    await user.runtime.inbox.send(SESSION, Stop("stop"))
    await user.shell("true")

    await user.command("/undo")
    again = Invocation(user.runtime.services, SESSION, user.last, State(), user.runtime.registry.commands)
    assert not (await respond(again)).failed
    assert await user.shell("cat a") == "1"


async def test_a_named_workspace_is_shared_and_undo_spares_the_other_sessions_work(user):
    await user.shell("echo own > own")
    assert "owners only" in await user.command("/workspace attach team", role="member")
    await user.command("/workspace attach team")
    assert "team, attached to 2 sessions" in await user.command("/workspace attach team", OTHER)
    await user.shell("mkdir d; echo mine > d/mine; echo first > both")
    assert await user.shell("cat d/mine; echo theirs > d/theirs; echo second > both", OTHER) == "mine"
    assert "changed them since: both" in await user.command("/undo")
    assert await user.shell("cat both d/*; ls own 2>/dev/null; true") == "second\ntheirs"
    assert await user.command("/workspace list") == "team: 0.0 MB in 3 entries, 2 sessions"

    await user.command("/workspace detach")
    assert await user.shell("ls") == "own"
    assert "attached to 1 session" in await user.command("/workspace delete team")
    await user.erase(OTHER, scope="session")
    assert await user.command("/workspace list") == "team: 0.0 MB in 3 entries, 0 sessions"
    assert "is deleted" in await user.command("/workspace delete team")
    assert len({key.split("/")[1] for key in await user.backend.blobs.under("workspaces")}) == 1


async def test_an_erased_upload_leaves_the_files_their_history_and_the_sandbox(user, tmp_path):
    services, data = user.runtime.services, secrets.token_hex(20).encode()
    await user.reply(turn := await user.send("echo stays > stays"))
    assert await workspace.add_upload(services, SESSION, turn, "scan.txt", data) == "uploads/scan.txt"
    assert await workspace.add_upload(services, SESSION, "later", "scan.txt", b"2") == "uploads/scan-2.txt"
    await user.shell("cp uploads/scan.txt copy; mv uploads/scan.txt moved; echo 1 > other")
    await user.shell("rm moved")
    await user.erase(scope="quotes", turns=frozenset([turn]))
    assert traces(tmp_path / "home", data) == []
    await user.command("/undo 2")
    assert await user.shell("ls . uploads") == ".:\nstays\nuploads\n\nuploads:\nscan-2.txt"


async def test_a_workspace_is_exported_and_erased_with_its_session(user, tmp_path):
    await user.shell("echo $((111111 * 7))$((333333 * 7)) > result")
    records = export.records(user.runtime.services, user.runtime.registry.holdings.values(), SESSION)
    assert [each["data"]["path"] async for each in records if each["record"] == "workspace"] == ["result"]
    assert traces(tmp_path / "home", b"7777772333331")
    await user.erase(scope="session")
    assert traces(tmp_path / "home", b"7777772333331") == []
    assert await user.backend.table.query("workspaces") == []
