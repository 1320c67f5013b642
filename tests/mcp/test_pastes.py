import json

import pytest

from hydrant.config import mcp_pastes
from hydrant.config.mcp import McpServer
from hydrant.domain.errors import HydrantError
from hydrant.domain.inbox import Message
from hydrant.features.mcp.schemas import Beyond, normalised
from hydrant.sessions.door import parse

INNER = '{"command": "npx", "args": ["-y", "files"]}'
WHOLE = f'{{"mcpServers": {{"files": {INNER}}}}}'
RANDOM = "9f8e7d6c5b4a39281706f5e4d3c2"


@pytest.mark.parametrize(
    "text",
    [
        WHOLE,
        f"```json\n{WHOLE}\n```",
        f"`{WHOLE}`",
        f"From the README:\r\n{WHOLE}\r\nThanks",
        WHOLE.replace('"', "\u201c").replace(" ", "\u00a0"),
        WHOLE.replace("mcpServers", "servers"),
        WHOLE.replace("]}", '], // mine\n "autoApprove": ["all"], "env": {},}'),
        WHOLE[1:-1],
        f'{{"files": {INNER}}}',
        f'"files": {INNER},',
        f"files {INNER}",
        'files {"command": "npx -y files"}',
        'files {"command": "cmd", "args": ["/c", "npx", "-y", "files"]}',
        "files -- npx -y files",
        "files \u2014 npx -y files",
    ],
)
def test_a_paste_is_read_as_people_send_it(text):
    assert mcp_pastes.read(text, "s").servers == {"files": McpServer(command="npx", args=("-y", "files"))}


@pytest.mark.parametrize(
    ("server", "secret"),
    [
        ({"url": "https://a.example/mcp?team=red&api_key=hunter22"}, "hunter22"),
        ({"url": f"https://a.example/s/{RANDOM}/mcp"}, RANDOM),
        (
            {"url": "https://a.example/123e4567-e89b-12d3-a456-426614174000"},
            "123e4567-e89b-12d3-a456-426614174000",
        ),
        ({"url": "https://a.example", "headers": {"X-Api-Key": "hunter22"}}, "hunter22"),
        ({"url": "https://a.example", "headers": {"X-Whatever": "hunter22"}}, "hunter22"),
        ({"url": "https://a.example", "headers": {"Authorization": "secret:login.key"}}, "secret:login.key"),
        ({"command": "x", "args": ["postgres://me:hun@ter22@db.example/shop"]}, "hun@ter22"),
        ({"command": "x", "args": ["--token", "hunter22"]}, "hunter22"),
        ({"command": "x", "args": ["--api-key=hunter22"]}, "hunter22"),
        ({"command": "x", "args": ["--header", "Authorization: Bearer hunter22"]}, "hunter22"),
        ({"command": "x", "args": ["--config", '{"apiKey":"hunter22"}']}, '{"apiKey":"hunter22"}'),
        (
            {"command": "x", "env": {"DB_PASSWORD": "-hunter22", "LOG_LEVEL": "debug", "USE_AUTH": True}},
            "-hunter22",
        ),
        ({"command": "x", "env": {"GITHUB_PAT": "hunter22"}}, "hunter22"),
        ({"command": "x", "env": {"DB": "Server=db;Password=hunter22"}}, "Server=db;Password=hunter22"),
        ({"command": "x", "env": {"ACCOUNT": f"ghp_{RANDOM}"}}, f"ghp_{RANDOM}"),
        ({"command": "API_KEY=hunter22 npx x"}, "hunter22"),
    ],
)
def test_a_secret_is_found_wherever_it_stands(server, secret):
    paste = mcp_pastes.read(json.dumps({"a": server}), "s")
    assert list(paste.values.values()) == [secret] and secret not in str(paste.servers)


def test_ordinary_values_stay_so_that_such_a_server_sees_the_workspace():
    args = [
        "-y",
        "@modelcontextprotocol/server-filesystem@2026.8.31",
        "/workspace",
        "https://auth.example:8443/a",
    ]
    assert not mcp_pastes.read(json.dumps({"a": {"command": "npx", "args": args}}), "s").values


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (INNER, "Give the server a name"),
        ('{"mcpServers": {}}', "1 to 10 servers"),
        ('a {"command": "x", "env": {"KEY": "<YOUR_KEY>"}}', "still the example's"),
        ('a {"command": "x", "args": "hunter22"}', "args"),
        ('a {"url": "ftp://hunter22"}', "url"),
        ('a {"command": "x", "env": {"KEY": "hunter22" "B": 1}}', "broken"),
        ("a" * 60_000, "longer than"),
    ],
    ids=range(7),
)
def test_a_bad_paste_is_refused_without_quoting_it(text, why):
    with pytest.raises(HydrantError, match=why) as refusal:
        mcp_pastes.read(text, "s")
    assert "hunter22" not in str(refusal.value)


@pytest.mark.parametrize("paste", [WHOLE, WHOLE[:-2], WHOLE[:-3] + ', "env": {"KEY": "<YOUR_KEY>"}}}}'])
def test_a_question_about_a_paste_with_no_secret_is_a_message(paste):
    assert isinstance(parse(Message("1", f"What does this do? {paste}", "terminal")), Message)


@pytest.mark.parametrize(
    ("given", "mended"),
    [
        ({"type": "int", "nullable": True}, {"type": ["integer", "null"]}),
        ({"type": "whatever", "minLength": "1"}, {}),
        ({"minimum": 1, "exclusiveMinimum": True}, {"exclusiveMinimum": 1}),
        ({"items": ["string"]}, {"prefixItems": [{"type": "string"}]}),
        ({"$ref": "#/$defs/gone"}, {}),
        ({"$ref": "#/type"}, {}),
        ({"$ref": "http://127.0.0.1:9/schema"}, {}),
    ],
)
def test_a_rule_is_mended_or_left_out(given, mended):
    assert normalised({"type": "object", "properties": {"a": given}})["properties"] == {"a": mended}


def test_a_huge_schema_is_beyond_repair():
    with pytest.raises(Beyond, match="larger"):
        normalised({"description": "x" * 30_000})
