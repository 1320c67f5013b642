"""The MCP project's own servers, which `make tools` installs."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from hydrant.features.mcp import apart, book, holding, lines
from hydrant.sandbox import lifecycle
from tests.support.agent import SESSION
from tests.support.environment import ROOT, clean_env
from tests.support.mcp_owner import AUTO, on_disk, owner_of

HERE = Path(__file__).parent
MODULES = ROOT / ".tools" / "mcp" / "node_modules"
EVERYTHING = "@modelcontextprotocol/server-everything/dist/index.js"
FILESYSTEM = "@modelcontextprotocol/server-filesystem/dist/index.js"
OTHER = "main:named:other"
KEY = "k3y-0f-the-5erver-9f8e7d6c5b4a"


@contextmanager
def listening(*arguments):
    command, env = ["node", "--require", HERE / "on_loopback.cjs", *arguments], clean_env(NODE_PATH=MODULES)
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as node:
        try:
            yield (
                "http://127.0.0.1:"
                + next(line for line in node.stdout if line.startswith("port ")).split()[1]
            )
        finally:
            node.kill()


async def try_everything(owner):
    assert "The sum of 2 and 3 is 5" in await owner.use("all__get-sum", a=2, b="3")
    assert "[Picture 1]" in await owner.use("all__get-tiny-image")
    assert (await owner.use("all__get-structured-content", location="Chicago")).count("humidity") == 1
    uri = json.loads(await owner.use("all__list_resources"))["resources"][0]["uri"]
    assert (await owner.use("all__read_resource", uri=uri)).startswith(f"[{uri}]\n#")
    assert "Oslo" in await owner.use("all__get_prompt", name="args-prompt", arguments={"city": "Oslo"})
    assert "stopped at a question" in await owner.use("all__trigger-elicitation-request")
    assert "Name: Ada" in await owner.use("all__trigger-elicitation-request", _answers=[{"name": "Ada"}])


async def try_state(owner):
    """The server keeps this switch for each of its sessions."""
    for session, now in ((SESSION, "Started"), (OTHER, "Started"), (SESSION, "Stopped")):
        assert (await owner.use("all__toggle-simulated-logging", session)).startswith(now)


async def try_files(owner, folder):
    await owner.use("files__write_file", path=f"{folder}/note.txt", content="grüße")
    assert await owner.use("files__read_text_file", path=f"{folder}/note.txt") == "grüße"
    assert "Access denied" in await owner.use("files__read_text_file", path="/elsewhere/note.txt")


async def test_they_work_on_stdio_and_one_with_a_secret_has_a_sandbox_of_its_own(tmp_path):
    inside = "/opt/mcp/node_modules"
    async with owner_of(tmp_path, **AUTO, sandbox={"network": "none"}) as owner:
        said = await owner.add(
            all={"command": "node", "args": [f"{inside}/{EVERYTHING}"], "env": {"API_KEY": KEY}},
            files={"command": "node", "args": [f"{inside}/{FILESYSTEM}", "/workspace"]},
        )
        assert "all is connected" in said and "files is connected" in said and "Left out" not in said
        await try_everything(owner)
        await try_files(owner, "/workspace")
        assert '"API_KEY": "[secret]"' in await owner.use("all__get-env")
        seen = await owner.use("shell", command="cat note.txt; cat /proc/[0-9]*/cmdline | tr '\\0' ' '")
        assert "grüße" in seen and "server-filesystem" in seen and "server-everything" not in seen
        assert len(await lifecycle.every(owner.runtime.services)) == 2
        await try_state(owner)
        (theirs,) = await apart.of_caller(owner.backend.table, OTHER)
        assert await lifecycle.find(owner.runtime.services, theirs)
        await holding.forget_session(owner.runtime.services, OTHER)
        assert not await lifecycle.find(owner.runtime.services, theirs)
        await owner.say("/mcp remove all")
        assert not await apart.of_server(owner.backend.table, "main", "all")
        assert [each.root for each in await lifecycle.every(owner.runtime.services)] == [SESSION]
        assert await owner.backend.secrets.names() == []
    assert KEY.encode() not in on_disk(tmp_path)


async def test_they_work_over_http(tmp_path):
    (folder := tmp_path / "files").mkdir()
    with (
        listening(MODULES / EVERYTHING, "streamableHttp") as everything,
        listening(MODULES / EVERYTHING, "sse") as old,
        listening(HERE / "over_http.cjs", MODULES / FILESYSTEM, folder) as files,
    ):
        async with owner_of(tmp_path / "home", **AUTO) as owner:
            urls = {"all": f"{everything}/mcp", "old": f"{old}/sse", "files": f"{files}/mcp"}
            said = await owner.add(**{name: {"url": url, "private": True} for name, url in urls.items()})
            assert said.count("is connected") == 3 and "Left out" not in said, said
            await try_everything(owner)
            await try_state(owner)
            entry = await book.find(table := owner.backend.table, "main", "all")
            line = await lines.take(table, OTHER, entry)
            await lines.keep(table, OTHER, entry, replace(line, session="forgotten"))
            assert (await owner.use("all__toggle-simulated-logging", OTHER)).startswith("Started")
            await try_files(owner, folder)
            assert await owner.use("old__echo", message="hi") == "Echo: hi"
