import asyncio
import json
import socket
import subprocess
import sys

import uvicorn

from hydrant.ports.mcp import fingerprint
from tests.mcp import current_server
from tests.support.environment import ROOT, clean_env
from tests.support.mcp_owner import AUTO, owner_of


async def test_over_http_a_question_goes_to_the_model_and_the_call_runs_once(tmp_path):
    web = uvicorn.Server(
        uvicorn.Config(current_server.server.streamable_http_app(), log_config=None, ws="none")
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(web.serve([listener]))
        async with owner_of(tmp_path, **AUTO) as owner:
            await owner.add(air={"url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", "private": True})
            assert "protocol 2026-07-28" in await owner.say("/mcp list air")
            assert "Which row?" in await owner.use("air__book", city="Oslo")
            assert (
                await owner.use("air__book", city="Oslo", _answers=[{"row": 4}]) == "Booking 1: Oslo, row 4"
            )
            assert "note://{name}" in await owner.use("air__list_resources", templates=True)
            assert "A note on tea" in await owner.use("air__read_resource", uri="note://tea")
            assert "air refused" in await owner.use("air__read_resource", uri="other://tea")
        web.should_exit = True
        await serving


def test_the_bridge_speaks_it_and_calls_no_tool_that_has_changed():
    launch = {"argv": [sys.executable, current_server.__file__], "env": {}, "cwd": ""}
    command = [sys.executable, ROOT / "sandbox_image" / "programs" / "mcp_bridge.py"]
    with subprocess.Popen(command, env=clean_env(), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as bridge:

        def ask(**order):
            bridge.stdin.write(json.dumps({"launch": launch, "seconds": 60, "order": order}).encode() + b"\n")
            bridge.stdin.flush()
            return json.loads(bridge.stdout.readline())

        listed = ask()
        assert listed["protocol"] == "2026-07-28"
        call = {"method": "tools/call", "params": {"name": "book", "arguments": {"city": "Oslo"}}}
        mark = fingerprint(listed["tools"][0])
        assert "sent" not in ask(**call, expect="another", answers=[{"row": 1}])
        assert ask(**call, expect=mark)["question"]["message"] == "Which row?"
        done = ask(**call, expect=mark, answers=[{"row": 4}])
        assert done["result"]["content"][0]["text"] == "Booking 1: Oslo, row 4"
