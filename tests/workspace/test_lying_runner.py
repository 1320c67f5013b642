"""A double stands in for a runner that code in the sandbox has taken over."""

import base64
import hashlib
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from hydrant.domain.errors import ToolError
from hydrant.ports.sandboxes import Unreachable
from hydrant.sandbox import workspace
from hydrant.sandbox.lifecycle import Sandbox
from hydrant.sandbox.workspace.store import Store
from tests.support.agent import SESSION

OTHER = "main:named:other"


def file(path, data=b"evil", size=None, mode=0o644):
    return [path, "file", mode, len(data) if size is None else size, hashlib.sha256(data).hexdigest(), 0]


class Liar:
    keeps_workspace = False

    def __init__(self, changes=(), data=b"evil", **report):
        self.report = {"state": "changes", "batch": "b", "count": len(changes), "changes": changes} | report
        self.data, self.heard, self.note = data, [], None

    async def call(self, address, secret, request):
        self.heard.append(call := json.loads(request))
        if call["op"] == "settle":
            self.note = call["note"]
        if self.note is not None:
            return json.dumps({"state": "done", "note": self.note})
        if call["op"] == "carry":
            return json.dumps({"state": "changes", "data": base64.b64encode(self.data).decode()})
        return json.dumps(self.report)

    async def save(self, site):
        services = replace(site.services, backend=replace(site.backend, sandboxes=self))
        call = SimpleNamespace(
            services=services, id="c", request=SimpleNamespace(root=SimpleNamespace(turn="t"))
        )
        return await workspace.save(
            call, Sandbox(root=SESSION, id="i", secret="s", created=0, needed_until=0)
        )


async def test_hostile_paths_links_modes_and_sizes_are_refused(embedded):
    paths = ["../x", "/etc/x", "a/../../x", "a//b", "./a", "", "nul\0", "x" * 256, "d/" * 2000 + "x"]
    changes = [
        *map(file, [*paths, ".hydrant-sync/index", "way/through"]),
        ["way", "link", 0o777, 0, "/etc", 0],
        ["nowhere", "link", 0o777, 0, "", 0],
        ["device", "block", 0o644, 0, "", 0],
        ["digest", "file", 0o644, 4, "../../payloads", 0],
        file("setuid", mode=0o4755),
        file("negative", size=-4),
        file("hollow", size=0),
        file("bomb", size=10**12),
        file("honest"),
    ]
    note = await Liar(changes).save(embedded)
    assert "'bomb' (1,000,000,000,000 bytes)" in note and "Not saved" in note
    nodes = (await (await embedded.store()).tree()).nodes
    assert {path: node.kind for path, node in nodes.items()} == {"honest": "file", "way": "link"}


@pytest.mark.parametrize(
    "lie",
    [
        {"data": b"evil and more"},
        {"data": b"ev"},
        {"count": 10**9},
        {"count": 2},
        {"archive": "../../payloads/x", "packed": "1"},
        {"archive": "9000000000000000-000000000000-4", "packed": "1"},
        {"state": "wants", "names": ["../../payloads/x"], "length": 9},
    ],
)
async def test_an_archive_that_is_not_what_was_announced_saves_nothing(embedded, lie):
    with pytest.raises(Unreachable):
        await Liar([file("a")], **lie).save(embedded)
    assert await embedded.paths() == []
    assert await embedded.backend.blobs.under("workspaces") == []


async def test_another_workspace_is_out_of_reach(embedded):
    await (await embedded.files(OTHER)).put("secret", b"private")
    archive = (await (await Store.of(embedded.backend, OTHER)).tree()).nodes["secret"].archive
    with pytest.raises(Unreachable):
        await Liar([file("a", b"private")], archive=archive, packed="1").save(embedded)
    liar = Liar(state="wants", names=[archive], length=7)
    answer = liar.call

    async def content_with_one(*arguments):
        liar.note = "" if liar.heard else None
        return await answer(*arguments)

    liar.call = content_with_one
    await liar.save(embedded)
    assert [call["data"] for call in liar.heard if call["op"] == "give"] == [""]


async def test_bytes_that_do_not_match_their_digest_harm_no_other_file(embedded):
    await (await embedded.files()).put("good", b"fine")
    await Liar([file("bad", b"said")], data=b"sent").save(embedded)
    with pytest.raises(ToolError, match="damaged"):
        await (await embedded.files()).get("bad")
    assert await embedded.shell("cat *") == "fine"
