"""A workspace on each back end: SQLite, files and bubblewrap, or moto and the stand-in for Fargate."""

import asyncio
import json
import secrets
from dataclasses import replace

import pytest

from hydrant.agent.context import Wait
from hydrant.backends.aws.clients import Clients
from hydrant.config.reader import Loaded
from hydrant.domain.inbox import Message
from hydrant.sandbox import lifecycle, running, unattended, workspace
from hydrant.sandbox.workspace.store import Store
from hydrant.wiring.aws import Resources
from hydrant.wiring.local import Local
from hydrant.wiring.sandboxes import fargate_sandboxes
from tests.support.agent import SESSION, config
from tests.support.moto_server import moto, resources
from tests.support.sandboxes import SETTINGS, cloud, ecs, stop_all

__all__ = ["cloud", "ecs", "moto", "resources"]


class Site:
    def __init__(self, local):
        self.services, self.backend = local.runtime.services, local.backend

    async def shell(self, command, session=SESSION):
        request, job = Message(secrets.token_hex(8), "", "terminal"), running.Job(command, 60)
        async with asyncio.timeout(90):
            while isinstance(done := await unattended.run(self.services, session, request, job), Wait):  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        return done.output.strip()

    async def files(self, session=SESSION, turn=""):
        return await workspace.open_files_of(self.services, session, turn)

    async def paths(self):
        return [entry.path for entry in await (await self.files()).list(depth=None)]

    async def store(self):
        return await Store.of(self.backend, SESSION)

    async def kill(self):
        await self.backend.sandboxes.stop((await lifecycle.find(self.services, SESSION)).handle)


async def _site(tmp_path, **ports):
    local = Local(tmp_path / "home", Loaded(config(sandbox={"quota_mb": 5}), {}))
    local.backend = replace(local.backend, **ports)
    yield Site(local)
    await stop_all(local.backend.sandboxes)
    await local.close()


@pytest.fixture
async def embedded(tmp_path):
    async for site in _site(tmp_path):
        yield site


@pytest.fixture(params=["embedded", "aws"])
def ports(request, monkeypatch):
    if request.param == "embedded":
        return {}
    names, ecs, cloud = map(request.getfixturevalue, ("resources", "ecs", "cloud"))
    relay = {"AWS_ENDPOINT_URL_LAMBDA": f"http://127.0.0.1:{cloud.server_port}"}
    for name, value in (ecs.env | relay).items():
        monkeypatch.setenv(name, value)
    built = Resources(clients := Clients(), names)
    env = names | {"HYDRANT_SANDBOX": json.dumps(SETTINGS), "HYDRANT_RELAY_ARN": "relay"}
    return {"table": built.table, "blobs": built.blobs, "sandboxes": fargate_sandboxes(clients, env)}


@pytest.fixture
async def site(tmp_path, ports):
    async for site in _site(tmp_path, **ports):
        yield site
