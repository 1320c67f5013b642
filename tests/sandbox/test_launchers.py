"""What every launcher promises."""

import asyncio
import re

import pytest

from hydrant.ports.sandboxes import Unreachable
from tests.support.sandboxes import eventually, new_launch, started


async def gone(launcher, handle):
    return (await launcher.status(handle)).phase == "gone"


async def test_commands_share_a_workspace_that_other_sandboxes_do_not_see(launcher):
    one, other = await started(launcher), await started(launcher, new_launch("main:named:other"))
    await one.run("echo kept > note")
    assert await one.output("pwd; cat note") == "/workspace\nkept\n"
    assert await other.output("ls -A") == ""


async def test_the_next_sandbox_has_the_files_only_if_the_launcher_says_so(launcher):
    first = await started(launcher)
    await first.run("touch note")
    await launcher.stop(first.handle)
    assert await (await started(launcher)).output("ls") == ("note\n" if launcher.keeps_workspace else "")


async def test_an_erased_workspace_is_gone_and_no_other(launcher):
    launch = new_launch()
    first, other = await started(launcher, launch), await started(launcher, new_launch("main:named:other"))
    for sandbox in (first, other):
        await sandbox.run("touch note")
    await launcher.stop(first.handle)
    for _ in range(2):
        await launcher.erase(launch.root)
    assert [await sandbox.output("ls") for sandbox in (await started(launcher), other)] == ["", "note\n"]


async def test_racing_starts_of_one_id_give_one_sandbox(launcher):
    launch = new_launch()
    handles = await asyncio.gather(*(launcher.start(launch) for _ in range(4)))
    assert len(set(handles)) == 1
    assert await launcher.running() == {handles[0]: launch.id}


async def test_a_stopped_sandbox_is_gone_for_good(launcher):
    launch = new_launch()
    sandbox, others = await started(launcher, launch), [await started(launcher) for _ in range(2)]
    await launcher.stop(sandbox.handle)
    await launcher.stop(sandbox.handle)
    await launcher.stop("never-started")
    await launcher.maintain()
    assert await launcher.start(launch) == sandbox.handle
    assert await gone(launcher, sandbox.handle)
    assert set(await launcher.running()) == {other.handle for other in others}
    with pytest.raises(Unreachable) as raised:
        await sandbox.ask("ping")
    assert not raised.value.sent


async def test_a_sandbox_whose_runner_dies_mid_call_is_gone(launcher):
    sandbox = await started(launcher)
    with pytest.raises(Unreachable) as raised:
        await sandbox.run("kill -9 $PPID; sleep 100")
    assert raised.value.sent
    assert await eventually(lambda: gone(launcher, sandbox.handle))


async def test_an_unused_sandbox_ends_by_itself(launcher):
    handle = await launcher.start(new_launch(idle=0.1))
    assert await eventually(lambda: gone(launcher, handle))


async def test_nothing_is_sent_to_another_sandbox_at_the_address(launcher):
    sandbox = await started(launcher)
    with pytest.raises(Unreachable, match="does not know") as raised:
        await launcher.call(sandbox.address, new_launch().secret, '{"op": "ping"}')
    assert not raised.value.sent


async def test_commands_find_the_secret_in_no_environment(launcher):
    sandbox = await started(launcher)
    output = await sandbox.output("env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline")
    assert "HOME=/workspace" in output
    assert sandbox.secret not in output and not re.search(r"(HYDRANT|AWS)_(?!PROGRAMS=)\w+=", output)


async def test_orphans_are_reaped(launcher):
    sandbox = await started(launcher)
    pid = int(await sandbox.output("sleep 0.1 & echo $!"))
    assert (await sandbox.run(f"while [ -e /proc/{pid} ]; do sleep 0.02; done", timeout=60))["code"] == 0
