"""The API's view of a journal."""

import json

from hydrant.channels.api.keys import ApiKeys
from hydrant.domain import events
from hydrant.domain.inbox import Address, Alarm, CallResult, Message
from hydrant.domain.records import encode
from hydrant.domain.transcript import AssistantMessage, ModelReply, ToolCall
from hydrant.ports.table import Put
from hydrant.sessions import chain, keys

SESSION = "main:api:key:reader:work"


async def pages(door, journal):
    for seq, event in enumerate(journal, 1):
        row = await chain.seal(door.blobs, SESSION, seq, 1000, encode(event), b"")
        await door.table.write(Put(keys.event(SESSION, seq), row))
    headers = {"authorization": f"Bearer {await ApiKeys(door.table).create('reader')}"}
    found, cursor = [], 0
    while not found or found[-1]["events"]:
        query = {"after": str(cursor)}
        found.append(
            (await door.call("/v1/sessions/work/events", b"", headers, method="GET", query=query)).body
        )
        cursor = found[-1]["cursor"]
    return found


async def test_nothing_internal_is_shown(door):
    to = Address("discord", "HIDDEN", "HIDDEN", token="HIDDEN")
    said = AssistantMessage("looking", (ToolCall("HIDDEN", "shell", "{}"),), native="HIDDEN")
    journal = [
        events.Received(Message("t", "hello", "terminal", to)),
        events.EpochStarted("model", "HIDDEN", ()),
        events.TurnStarted("t", "HIDDEN"),
        events.ModelReplied("t", "model", ModelReply(said)),
        events.ToolStarted("4.0", "shell"),
        events.ToolSaved("4.0", "HIDDEN"),
        events.ToolWaiting("4.0", "the command", 0),
        events.ToolFinished(CallResult("4.0", "ok")),
        events.Reply("done", to, "t", "finished"),
        events.TurnEnded("t", "finished"),
        events.Received(Alarm("a", 0, "HIDDEN", "HIDDEN", to)),
        events.Unreadable(),
    ]
    page, _ = await pages(door, journal)
    assert "HIDDEN" not in json.dumps(page)
    assert [event["seq"] for event in page["events"]] == [1, 3, 4, 5, 7, 8, 9, 10]
    assert page["events"][2]["calls"] == [{"call": "4.0", "name": "shell", "arguments": "{}"}]
    assert page["cursor"] == 12


async def test_a_long_run_of_hidden_entries_does_not_look_like_the_end(door):
    page, _ = await pages(door, [events.ToolSaved("1.0", "")] * 250 + [events.Reply("reminder")])
    assert [event["text"] for event in page["events"]] == ["reminder"]


async def test_pages_are_bounded_and_lose_nothing(door):
    found = await pages(door, [events.Reply("x" * 150_000)] * 20)
    assert [event["seq"] for page in found for event in page["events"]] == list(range(1, 21))
    assert max(len(json.dumps(page)) for page in found) < 1_010_000
