import asyncio
import itertools

import pytest

from hydrant.agent.context import Wait
from hydrant.config.checks import Check
from hydrant.domain.differences import difference
from hydrant.domain.errors import HydrantError, ToolError
from hydrant.sandbox import checks
from hydrant.sessions import errands
from hydrant.sessions.errands import Errand
from tests.support.agent import SESSION
from tests.support.computer import Computer
from tests.support.web_site import Answer, WebSite

LOOPBACK = {"private_hosts": ["127.0.0.1"]}
_ids = itertools.count()


async def look(agent, run=None, **check):
    errand = Errand(run or str(next(_ids)), "schedule:watch", "Tell me.")
    while True:
        if not isinstance(news := await checks.look(agent.services, SESSION, errand, Check(**check)), Wait):
            return news
        await asyncio.sleep(0.05)


async def test_a_page_is_news_only_when_its_readable_text_has_changed(tmp_path):
    def page(price, nonce):
        return Answer(f"<script>n={nonce}</script><p>Our kettle</p><p>Price: {price}</p>")

    with WebSite({"/": page(30, 1), "/other": page(5, 1)}) as site:
        async with Computer(tmp_path, web=LOOPBACK) as agent:
            assert await look(agent, url=site.url) == ""
            site.routes["/"] = page(30, 2)
            assert await look(agent, url=site.url) == ""
            site.routes["/"] = page(25, 3)
            news = await look(agent, "cut short", url=site.url)
            assert news.splitlines()[1:] == ["+ Price: 25", "- Price: 30"]
            assert await look(agent, "cut short", url=site.url) == news
            assert await look(agent, url=site.url) == ""
            assert await look(agent, url=f"{site.url}/other") == ""
            with pytest.raises(ToolError, match="status 404"):
                await look(agent, url=f"{site.url}/gone")
    assert agent.model.requests == []


async def test_a_check_keeps_to_the_public_internet(tmp_path):
    with WebSite({"/": Answer("private")}) as site:
        async with Computer(tmp_path) as agent:
            with pytest.raises(HydrantError, match="not on the public internet"):
                await look(agent, url=site.url)
    assert site.seen == []


def test_a_difference_is_bounded_and_finds_a_change_within_one_long_line():
    old, new = ("\n".join(f"{word} {n}" for n in range(50_000)) for word in ("old", "new"))
    assert len(shown := difference(old, new, 2000)) < 2200
    assert "more + lines]" in shown
    assert "- old 0" in shown
    document = ",".join(f'"k{n}":1' for n in range(5000))
    assert (
        difference(document, document.replace('"k4000":1', '"k4000":2'), 2000) == '+ "k4000":2,\n- "k4000":1,'
    )
    assert difference("a\nb", "b\n\n  a", 2000) == ""


async def test_a_command_is_news_when_it_prints_and_a_failure_when_it_fails(tmp_path):
    async with Computer(tmp_path) as agent:
        assert await look(agent, command="echo; touch log") == ""
        assert await look(agent, command="grep ERROR log") == ""
        adding = "echo ERROR >> log; cat log"
        for _ in range(2):
            assert await look(agent, "repeated", command=adding) == f"$ {adding}\nERROR"
        with pytest.raises(ToolError, match=r"exit code 127.*not found"):
            await look(agent, command="no-such-program")
        assert await agent.runtime.feed.entries(SESSION) == []
    assert agent.model.requests == []


@pytest.mark.parametrize(
    ("settings", "check", "reason"),
    [
        ({"permissions": {"deny": {"commands": ["curl"]}}}, {"command": "curl x"}, "has denied"),
        ({"permissions": {"mode": "readonly"}}, {"command": "ls"}, "read-only"),
        ({"agents": {"main": {"tools": {"deny": ["shell"]}}}}, {"command": "ls"}, "needs shell"),
        ({"web": {"enabled": False}}, {"url": "http://127.0.0.1:9/"}, "turned the web tools off"),
    ],
)
async def test_the_policy_judges_a_check_when_it_is_made_and_when_it_runs(tmp_path, settings, check, reason):
    async with Computer(tmp_path, **settings) as agent:
        request = errands.message_of(Errand("a", "schedule:watch", "Tell me."))
        with pytest.raises(ToolError, match=reason):
            await checks.vet(agent.services, SESSION, request, Check(**check))
        with pytest.raises(ToolError, match=reason):
            await look(agent, **check)
