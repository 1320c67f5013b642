"""S3 prefixes behave as folders do, and the worker may reach just those that are allowed."""

import json
import secrets

import pytest

from hydrant.backends.aws.clients import Clients
from hydrant.backends.aws.mounts import S3Mounts
from hydrant.backends.embedded.folders import Folder
from hydrant.domain.errors import ToolError
from hydrant.domain.inbox import Rights
from hydrant.sandbox.mounts.keys import judged
from tests.support.agent import config
from tests.support.moto_server import moto  # noqa: F401


@pytest.fixture
def bucket(moto):  # noqa: F811
    moto.client("s3").create_bucket(Bucket=(name := f"data-{secrets.token_hex(4)}"))
    for key in ("docs-private/x", "docs/../x", "docs//x"):
        moto.client("s3").put_object(Bucket=name, Key=key, Body=b"private")
    return name


@pytest.fixture(params=["folder", "prefix"])
def tree(request, folder):
    if request.param == "folder":
        return Folder(str(folder))
    return S3Mounts(Clients(), "", "own").open(f"s3://{request.getfixturevalue('bucket')}/docs")


async def test_get_put_and_list(tree):
    for path in ("a", "a-b", "d/é f", "d/e/g", "d.txt", "gone"):
        await tree.put(path, b"12345")
    await tree.put("gone", None)

    async def listed(*arguments):
        return [entry.path + "/" * (entry.kind == "folder") for entry in await tree.list(*arguments)]

    assert await listed() == ["/", "a", "a-b", "d/", "d.txt"]
    assert await listed("d", None) == ["d/", "d/e/", "d/e/g", "d/é f"]
    assert [await listed(path, 0) for path in ("a", "d", "d/e/g", "a-")] == [["a"], ["d/"], ["d/e/g"], []]
    assert [await tree.get("a", *span) for span in ((), (1, 2), (3,), (9, 1))] == [
        b"12345",
        b"23",
        b"45",
        b"",
    ]
    assert await tree.get("gone") is None


async def test_a_missing_bucket_fails_the_call_and_not_the_worker(bucket):
    with pytest.raises(ToolError, match="NoSuchBucket"):
        await S3Mounts(Clients(), "", "own").open(f"s3://{bucket}-gone").put("a", b"")


def test_only_allowed_prefixes_are_mounted_and_never_hydrants_own_bucket():
    sources = {
        "in": "s3://data/docs/a/",
        "near": "s3://data/docs-private",
        "own": "s3://own/x",
        "dir": "/tmp",
    }
    settings = config(agents={"main": {"mounts": {name: {"source": s} for name, s in sources.items()}}})
    places = S3Mounts(Clients(), json.dumps({"allowed": {"s3://data/docs": {}, "s3://own": {}}}), "own")
    found = judged(settings, places, "main", Rights())
    assert {name: mount.source for name, mount in found.items() if hasattr(mount, "source")} == {
        "in": "s3://data/docs/a"
    }


async def test_the_tools_work_on_a_prefix_and_commands_get_copies(start, bucket):
    desk = await start({"d": {"source": f"s3://{bucket}/docs", "write": True}}, permissions={"mode": "auto"})
    allowlist = json.dumps({"allowed": {f"s3://{bucket}": {"write": True}}})
    object.__setattr__(desk.backend, "mounts", S3Mounts(Clients(), allowlist, "own"))
    await desk.use("write_file", path="/mnt/d/in/a.txt", content="one")
    *_, ran, found = await desk.all(
        ("edit_file", {"path": "/mnt/d/in/a.txt", "old_text": "one", "new_text": "two"}),
        ("copy_files", {"source": "/mnt/d", "destination": "d"}),
        ("shell", {"command": "grep -r . d"}),
        ("grep", {"pattern": ".", "path": "/mnt/d"}),
    )
    assert (ran.strip(), found) == ("d/in/a.txt:two", "/mnt/d/in/a.txt:1:two")
    assert await desk.undo() == "Put back 1 mounted file."
    assert await desk.use("read_file", path="/mnt/d/in/a.txt") == "one"
