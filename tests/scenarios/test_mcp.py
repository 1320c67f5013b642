import json
import re
from urllib.parse import urlsplit

import httpx2

from tests.scenarios.script import PATIENCE
from tests.support.mcp_server import McpServer, tool


def test_a_pasted_server_is_signed_in_to_by_a_link_used_and_removed_from_the_terminal(scene):
    telegram, hydrant = scene.telegram, scene.hydrant
    place = {"topic": 6277}

    def ask(text, answer):
        response = telegram.update(text, **place).post(hydrant.url)
        return response, telegram.wait_for(answer, timeout=PATIENCE)

    with McpServer([tool("stock", reads=True)], oauth=True) as server:
        paste = {"mcpServers": {"depot": {"url": server.url, "headers": {"X-Api-Key": "of-the-depot-41"}}}}
        response, invitation = ask(f"/mcp add {json.dumps(paste)}", "depot needs a sign-in")
        assert response.json()["method"] == "deleteMessage"

        back = urlsplit(server.approve(re.search(r"http\S+", invitation.text)[0]))
        page = hydrant.url + back.path[back.path.index("/mcp/callback") :]
        described = httpx2.get(f"{hydrant.url}/mcp/client.json", timeout=PATIENCE).json()
        assert described["redirect_uris"][0].endswith("/mcp/callback/cimd")
        assert httpx2.get(f"{page}?state=guessed&code=1", timeout=PATIENCE).status_code == 404
        assert httpx2.get(f"{page}?{back.query}", timeout=PATIENCE).status_code == 200
        offer = telegram.wait_for("depot is connected", timeout=PATIENCE)
        telegram.press(offer, "Allow depot to read").post(hydrant.url)
        telegram.wait_for("Allowed 1 read-only tool of depot", timeout=PATIENCE)
        ask('<<call use_tool {"name": "depot__stock", "arguments": {}}>>', 'ran {"name": "stock"')

        assert "1 always allowed" in hydrant.run("mcp", "list").stdout
        assert hydrant.run("mcp", "remove", "depot").stdout.startswith("Removed depot")
        assert server.revoked
