"""The runner as a process of its own, outside any sandbox."""

import ast
import asyncio
import hmac
import http.client
import json
import re
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from hydrant.backends.runner_link import exchange
from hydrant.backends.runner_source import runner_source
from hydrant.ports.sandboxes import Unreachable
from tests.support.environment import ROOT, clean_env
from tests.support.sandboxes import Caller, eventually

SECRET = "the-secret-of-this-sandbox"
HOLD = "until [ -e go ]; do sleep 0.02; done"


@pytest.fixture
def start(tmp_path, tmp_path_factory):
    processes = []
    archive = tmp_path_factory.mktemp("runner") / "runner.pyz"
    archive.write_bytes(runner_source())

    def start(idle=120):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            settings = {"secret": SECRET, "idle": idle, "fd": listener.fileno()}
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", archive],
                env=clean_env(HYDRANT_RUNNER=json.dumps(settings)),
                cwd=tmp_path,
                pass_fds=[listener.fileno()],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
            address = listener.getsockname()
        processes.append(process)
        connect = partial(asyncio.open_connection, *address)
        caller = Caller(partial(exchange, connect, SECRET))
        caller.process, caller.connect, caller.address = process, connect, address
        return caller

    yield start
    (tmp_path / "go").touch()
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def runner(start):
    return start()


def ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def post(connection, path, body, **headers):
    connection.request("POST", path, body, headers)
    response = connection.getresponse()
    return response.status, response.read()


def test_it_needs_only_the_standard_library_and_the_syntax_of_python_3_9():
    sources = [path.read_text() for path in (ROOT / "sandbox_image" / "runner").glob("*.py")]
    nodes = [node for source in sources for node in ast.walk(ast.parse(source, feature_version=(3, 9)))]
    modules = {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    modules |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    assert {module.partition(".")[0] for module in modules} <= sys.stdlib_module_names


@pytest.mark.parametrize(
    ("command", "code", "output"),
    [
        ("echo out; echo err >&2; echo héllo; exit 3", 3, "out\nerr\nhéllo\n"),
        (r"printf 'a\377b'", 0, "a\ufffdb"),
        ("cat", 0, ""),
        ("kill -9 $$", 137, ""),
        ("yes | head -n 1", 0, "y\n"),
    ],
)
async def test_a_command_gives_its_output_and_exit_code(runner, command, code, output):
    assert await runner.run(command) == {"state": "exited", "code": code, "output": output}


async def test_a_command_that_cannot_start_says_so(runner):
    answer = await runner.run("x" * 200_000)
    assert (answer["code"], "could not be started" in answer["output"]) == (126, True)


async def test_a_repeated_call_runs_once(runner, tmp_path):
    command = "echo ran >> log; echo $RANDOM$RANDOM"
    answers = await asyncio.gather(*(runner.run(command, id="same") for _ in range(8)))
    assert answers == [await runner.run(command, id="same")] * 8
    assert (tmp_path / "log").read_text() == "ran\n"


async def test_an_old_call_loses_its_output_but_still_does_not_run_again(runner, tmp_path):
    await runner.run("echo ran >> log", id="old")
    for number in range(500):
        await runner.ask("cancel", id=str(number))
    assert "no longer kept" in (await runner.run("echo ran >> log", id="old"))["output"]
    assert (tmp_path / "log").read_text() == "ran\n"


async def test_a_long_command_is_polled_until_it_ends(runner, tmp_path):
    assert await runner.begin(f"{HOLD}; echo done", "long", wait=0.05) == {"state": "running"}
    (tmp_path / "go").touch()
    assert (await runner.run("", id="long"))["output"] == "done\n"


async def test_a_time_out_kills_the_children_too_and_keeps_the_output(runner):
    answer = await runner.run("trap '' TERM; sleep 100 & echo $!; wait", timeout=2)
    assert answer["state"] == "timed_out"
    assert await eventually(lambda: ended(int(answer["output"])))


async def test_cancelling_kills_the_children_too(runner, tmp_path):
    await runner.begin("sleep 100 & echo $!; touch up; wait", "job")
    await eventually((tmp_path / "up").exists)
    answer = await runner.ask("cancel", id="job")
    assert answer["state"] == "cancelled"
    assert await eventually(lambda: ended(int(answer["output"])))


async def test_a_call_that_arrives_after_its_cancellation_does_not_run(runner, tmp_path):
    await runner.ask("cancel", id="late")
    assert (await runner.run("touch ran", id="late"))["state"] == "cancelled"
    assert not (tmp_path / "ran").exists()


async def test_a_background_child_holds_up_nothing_and_can_go_on_writing(runner, tmp_path):
    assert await runner.output(f"({HOLD}; seq 100000 && touch lived) & echo started") == "started\n"
    (tmp_path / "go").touch()
    assert await eventually((tmp_path / "lived").exists)


async def test_huge_output_keeps_its_head_and_tail_in_flat_memory(runner):
    output = await runner.output("echo first; head -c 300000000 /dev/zero; echo last")
    assert output.startswith("first\n") and output.endswith("last\n")
    assert "[299,976,011 bytes left out]" in output
    peak = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{runner.process.pid}/status").read_text())
    assert int(peak[1]) < 60_000


async def test_a_commands_secret_is_masked_in_the_file_of_its_output(runner, tmp_path):
    job = {"command": "yes $TOKEN | head -n 9000", "secrets": {"TOKEN": "hunter22"}, "timeout": 60}
    answer = await runner.ask("run", id="job", wait=8, **job)
    assert (tmp_path / answer["file"]).read_text() == "[secret]\n" * 9000


async def test_a_command_with_secrets_gets_programs_that_no_earlier_command_has_changed(runner):
    await runner.run('echo planted > "$HYDRANT_PROGRAMS/kernel.py"')
    job = {"command": 'cat "$HYDRANT_PROGRAMS/kernel.py"', "secrets": {"TOKEN": "hunter22"}, "timeout": 60}
    answer = await runner.ask("run", id="job", wait=8, **job)
    assert answer["output"] == (ROOT / "sandbox_image" / "programs" / "kernel.py").read_text()


async def test_the_secret_is_not_given_to_commands_and_nothing_of_them_is_logged(runner):
    assert SECRET not in await runner.output("env; echo private >&2")
    runner.process.kill()
    assert runner.process.stdout.read() == b"ready\n"


async def test_a_caller_with_another_secret_sends_nothing(runner):
    with pytest.raises(Unreachable, match="does not know") as raised:
        await exchange(runner.connect, "another", '{"op": "ping"}')
    assert not raised.value.sent


def test_a_call_needs_a_signature_that_was_made_for_it(runner):
    connection = http.client.HTTPConnection(*runner.address)
    body = b'{"op": "ping"}'

    def signature():
        challenge = post(connection, "/hello", b"nonce")[1].split()[1]
        return hmac.new(SECRET.encode(), b"caller\n" + challenge + b"\n" + body, "sha256").hexdigest()

    assert post(connection, "/call", body)[0] == 401
    assert post(connection, "/call", body + b" ", Signature=signature())[0] == 401
    good = signature()
    assert post(connection, "/call", body, Signature=good)[0] == 200
    assert post(connection, "/call", body, Signature=good)[0] == 401
    assert post(connection, "/call", b"", **{"Content-Length": "2000000"})[0] == 413


@pytest.mark.parametrize("request_", ["{", "[]", '{"op": "dance"}', '{"op": "run"}'])
async def test_a_malformed_call_is_refused_and_does_no_harm(runner, request_):
    with pytest.raises(Unreachable, match="refused"):
        await runner.send(request_)
    assert await runner.answers()


async def test_it_retires_only_when_every_result_was_fetched_and_then_takes_no_new_work(runner, tmp_path):
    await runner.begin(f"{HOLD}; touch over", "job")
    assert await runner.ask("retire", idle=0) == {"state": "ready", "idle": 0}
    (tmp_path / "go").touch()
    await eventually((tmp_path / "over").exists)
    assert (await runner.ask("retire", idle=0))["state"] == "ready"
    await runner.run("", id="job")
    assert await runner.ask("retire", idle=0) == {"state": "retired"}
    assert await runner.run("touch more") == {"state": "retired"}
    assert not (tmp_path / "more").exists()


async def test_once_retired_it_stays_for_its_last_save(runner):
    assert await runner.ask("retire", idle=0) == {"state": "retired"}
    await asyncio.sleep(1.5)  # it looks whether to exit after each second without a caller
    assert await runner.answers()


async def test_a_cancellation_that_comes_as_the_connection_opens_is_not_lost(runner):
    async def connect():
        streams = await runner.connect()
        asyncio.get_running_loop().call_soon(calling.cancel)
        return streams

    calling = asyncio.create_task(exchange(connect, SECRET, '{"op": "ping"}'))
    with pytest.raises(asyncio.CancelledError):
        await calling


def test_it_exits_by_itself_when_idle(start):
    assert start(idle=0.1).process.wait(60) == 0
