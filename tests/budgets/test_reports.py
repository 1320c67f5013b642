"""`/usage`, `hydrant usage`, and forgetting a person."""

import asyncio
import dataclasses
import json
import secrets

from hydrant.agent.budget_rows import LEDGER
from hydrant.domain.inbox import Command, Rights
from hydrant.ports.table import Update
from hydrant.sandbox import lifecycle
from tests.budgets.till import Till, budgeted, say, usage
from tests.support.agent import SESSION
from tests.support.model_server import ModelServer
from tests.support.terminal import Shell
from tests.support.virtual_time import START, in_virtual_time


async def command(agent, person, role, text="", shared=False):
    request = Command(secrets.token_hex(8), text, person, None, Rights(role), shared, name="usage")
    await agent.runtime.inbox.send(SESSION, request)
    return (await agent.reply(request.id)).text


@in_virtual_time
async def test_a_member_sees_their_own_usage_and_an_owner_everybodys(tmp_path):
    async with budgeted(tmp_path, Till()) as agent:
        for person in ("ann", "ann", "bob"):
            await say(agent, person)
        own = await command(agent, "bob", "member", "person")
        assert "in 1 call\n" in own
        assert "- You, today: $19.89 left of $20.00" in own
        assert not any(word in own for word in ("ann", "This month", "Today"))
        everything = await command(agent, "cy", "owner", "by Person")
        assert all(part in everything for part in ("- ann:", "- bob:", "in 3 calls", "left of $200.00"))
        assert "private chat" in await command(agent, "cy", "owner", "person", shared=True)
        assert await command(agent, "cy", "owner", "week") == "Send /usage [day|month|model|agent|person]."


@in_virtual_time
async def test_a_forgotten_persons_name_leaves_the_ledger_and_the_totals_stay(tmp_path):
    for _ in range(2):
        await asyncio.sleep(86_400)
        async with budgeted(tmp_path, Till()) as agent:
            for person in ("telegram:1", "discord:2", "telegram:12"):
                await say(agent, person)
    async with budgeted(tmp_path, Till()) as agent:
        before = await usage(agent, "day")
        assert list(before.groups) == ["2027-01-17", "2027-01-16"]
        for _ in range(2):
            forget = agent.runtime.registry.holdings["usage"].forget_person
            await forget(agent.runtime.services, frozenset({"telegram:1", "discord:2"}))
        assert (await usage(agent, "day")).groups == before.groups
        assert list((await usage(agent, "person")).groups) == ["(forgotten)", "telegram:12"]
        assert "discord" not in str(await agent.backend.table.query(LEDGER))


@in_virtual_time
async def test_the_shared_row_does_not_grow_with_people_and_every_row_expires(tmp_path):
    async with budgeted(tmp_path, Till(output=10)) as agent:
        fields = set()
        for person in range(20):
            await say(agent, f"api:{person}")
            await asyncio.sleep(1)
            [row] = await agent.backend.table.query("budget#2027-01")
            fields.add(tuple(sorted(row)))
        assert len(fields) == 1
        assert all(each["expires"] for each in (row, *await agent.backend.table.query(LEDGER)))


@in_virtual_time
async def test_a_sandboxs_minutes_count_once_against_the_day_and_the_month(tmp_path):
    class Launcher:
        async def stop(self, handle):
            assert handle == "task"

    async with budgeted(tmp_path, Till()) as agent:
        backend = dataclasses.replace(agent.backend, sandboxes=Launcher())
        services = dataclasses.replace(agent.runtime.services, backend=backend)
        sandbox = lifecycle.Sandbox(SESSION, "id", "secret", START - 1200, START, "task", hourly=30_000)
        row = {name: getattr(sandbox, name) for name in ("id", "secret", "created", "needed_until", "hourly")}
        await backend.table.write(Update(sandbox.key, set=row | {"paid": 0}))
        for _ in range(2):
            await lifecycle.discard(services, sandbox)
        assert "- (sandbox): $0.0100, 20.0 sandbox minutes" in await command(agent, "cy", "owner")
        assert [spent and spent // 100 for _, spent in (await usage(agent)).budgets] == [100, 100, 0, None]


def test_the_terminal_shows_usage_as_a_table_or_as_json(tmp_path):
    shell = Shell(tmp_path)
    assert "Total" in shell("usage").stdout
    with ModelServer(lambda request: "Hello") as server:
        model = server.config(price={"input": 100, "output": 1000})
        shell.configure(server, models={"main": model}, budgets={"month": "off", "day": 10})
        assert shell("run", "Hi").returncode == 0
    shown = json.loads(shell("usage", "--by", "model", "--json").stdout)
    assert [(row["model"], row["tokens"], row["dollars"]) for row in shown["rows"]] == [
        ("some-model", 170, 0.035)
    ]
    assert shown["budgets"]["day"] == {"unit": "dollars", "limit": 10, "spent": 0.035, "left": 9.965}
    assert "month" not in shown["budgets"]
    assert shell("usage", "--by", "agent").stdout.splitlines()[3].split() == [
        "main",
        "1",
        "100",
        "40",
        "10",
        "20",
        "$0.0350",
    ]
    assert json.loads(shell("usage", "--since", "2999-01", "--json").stdout)["rows"] == []
