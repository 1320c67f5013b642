"""Whatever ends a living sandbox first saves what its jobs wrote since the last save."""

import secrets

import pytest

from hydrant.ports.sandboxes import Unreachable
from hydrant.sandbox import lifecycle, stopping, upkeep, workspace
from hydrant.sandbox.workspace import saving
from tests.support.agent import SESSION
from tests.support.sandboxes import eventually


async def unsaved(site, command="echo new > log"):
    """The sandbox, after a command of which no worker knows."""
    sandbox = await lifecycle.find(site.services, SESSION)
    job = {"id": secrets.token_hex(8), "command": command, "timeout": 60, "wait": 5}
    while (await lifecycle.ask(site.services, sandbox, "run", **job)).state == "running":
        pass
    return sandbox


async def is_gone(site):
    sandbox = await lifecycle.find(site.services, SESSION)
    return not sandbox or await stopping.retire(site.services, sandbox, 0) is None


@pytest.mark.parametrize("way", ["idle", "overdue", "sweep", "a command that comes too late"])
async def test_however_it_ends(site, way):
    await site.shell("echo old > log")
    sandbox = await unsaved(site)
    if way in ("overdue", "sweep"):
        await lifecycle.amend(site.services, sandbox, needed_until=0)
    if way == "sweep":
        await upkeep.sweep(site.services)
    elif way.startswith("a command"):
        await lifecycle.ask(site.services, sandbox, "retire", idle=0)
        assert await site.shell("cat log") == "new"
    await eventually(lambda: is_gone(site))
    assert await (await site.files()).get("log") == b"new\n"


async def test_one_lost_call_does_not_end_it_unsaved(embedded, monkeypatch):
    async def lost(*_, **__):
        raise Unreachable("no answer in time", sent=True)

    await embedded.shell("echo old > log")
    await unsaved(embedded)
    with monkeypatch.context() as patch:
        patch.setattr(saving, "ask", lost)
        assert not await is_gone(embedded)
    await eventually(lambda: is_gone(embedded))
    assert await (await embedded.files()).get("log") == b"new\n"


async def test_a_save_gets_over_thousands_of_files_that_vanish_under_it(site):
    await site.shell("true")
    many = "mkdir t; for n in {1..9000}; do echo $n > t/$n; done; head -c 900000 /dev/urandom > z"
    sandbox = await unsaved(site, many)

    async def is_listed():
        scan = {"asker": "a worker that died", "whole": False}
        return (await lifecycle.ask(site.services, sandbox, "scan", into=dict, **scan))["state"] == "changes"

    await eventually(is_listed)
    assert await site.shell("rm -r t") == "[no output]"
    assert await site.paths() == ["z"]


async def test_files_are_recovered_from_a_sandbox_that_ended_while_no_hydrant_ran(embedded):
    await embedded.shell("echo old > log")
    await lifecycle.ask(embedded.services, await unsaved(embedded), "retire", idle=0)
    await embedded.kill()
    await lifecycle.discard(embedded.services, await lifecycle.find(embedded.services, SESSION))
    assert await workspace.recover(embedded.services, SESSION)
    assert await (await embedded.files()).get("log") == b"new\n"
