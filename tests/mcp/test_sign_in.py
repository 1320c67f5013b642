import asyncio
import re
from urllib.parse import parse_qsl, urlsplit

from hydrant.features.mcp import book, filling
from hydrant.ports.mcp import Order
from hydrant.providers.mcp.remote import SdkRemote
from hydrant.wiring.channels import note_url
from tests.support.mcp_owner import AUTO, on_disk, owner_of
from tests.support.mcp_server import McpServer, tool


def link_in(text):
    return re.search(r"http://\S+/authorization\?\S+", text)[0]


async def test_a_pasted_address_signs_in_and_workers_spend_a_refresh_token_once(tmp_path):
    with McpServer([tool("ping")], oauth=True) as server:
        async with owner_of(tmp_path, **AUTO) as owner:
            returned = server.approve(link_in(await owner.say(f"/mcp add private crm {server.url}")))
            assert "crm is connected" in await owner.say(returned)
            assert "unknown, used or too old" in await owner.say(f"/mcp signin {returned}")
            assert (await owner.use("crm__ping")).startswith("ran")

            server.valid = set()
            entry = await book.find(owner.backend.table, "main", "crm")
            endpoint = await filling.endpoint(owner.runtime.services, entry, entry.added)
            answers = await asyncio.gather(
                *(SdkRemote(owner.backend).ask(endpoint, Order()) for _ in range(3))
            )
            assert all(answer.tools for answer in answers) and len(server.spent) == 1

            server.valid, server.refresh = set(), None
            assert "needs a sign-in, so the call was not made" in await owner.use("crm__ping")
            assert "crm is connected" in await owner.say(
                server.approve(link_in(await owner.say("/mcp signin crm")))
            )
            await owner.say("/mcp remove crm")
            assert server.refresh in server.revoked
            assert not await owner.backend.table.query("mcp-tokens#main/crm")
    code = dict(parse_qsl(urlsplit(returned).query))["code"]
    assert not any(each.encode() in on_disk(tmp_path) for each in (code, *server.issued))


async def test_discovery_cannot_lead_to_another_private_address(tmp_path):
    with McpServer(oauth=True) as server, McpServer() as inner:
        server.issuer = inner.origin
        async with owner_of(tmp_path) as owner:
            assert "not on the public internet" in await owner.say(f"/mcp add private crm {server.url}")
            assert not inner.requests


async def test_a_client_is_described_by_its_url_or_registered_by_hand(tmp_path):
    with McpServer(oauth=True) as server:
        server.about = {"registration_endpoint": None}
        async with owner_of(tmp_path) as owner:
            await note_url(owner.backend, "https://hydrant.example")
            own = {"url": server.url, "private": True}
            assert "redirect URI https://hydrant.example/mcp/callback/" in await owner.add(crm=own)
            client = {"issuer": server.issuer, "client_id": "mine", "client_secret": "of-the-client"}
            assert "client_id=mine" in link_in(await owner.add(crm=own | {"oauth": client}))
            server.about["client_id_metadata_document_supported"] = True
            server.about["authorization_response_iss_parameter_supported"] = True
            asked = dict(parse_qsl(urlsplit(link_in(await owner.add(crm=own))).query))
            assert asked["client_id"] == "https://hydrant.example/mcp/client.json"
            assert asked["redirect_uri"] == "https://hydrant.example/mcp/callback/cimd"
    assert b"of-the-client" not in on_disk(tmp_path)
