import asyncio
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from hydrant.config.reader import read_config
from hydrant.domain import events as ev
from hydrant.domain.errors import ConfigError
from hydrant.ports.models import ModelError
from tests.support.agent import Agent, calls
from tests.support.virtual_time import in_virtual_time

HOUR = 3600
ZONE = "Pacific/Kiritimati"  # where virtual time starts at 22:00
SILENCE = calls(("use_tool", {"name": "stay_silent", "arguments": {}}))


async def beating(home, script, hours_long, **heartbeat):
    beat = {"every": "5m", "to": "session:test", "checklist": "- Is the disk full?", **heartbeat}
    models = {name: {"provider": "openai", "model": name} for name in ("dear", "cheap")}
    settings = {"models": models, "tiers": {"primary": "dear", "fast": "cheap"}}
    async with Agent(home, script, agents={"main": {"heartbeat": beat}}, **settings) as agent:
        await agent.runtime.sweep()
        await asyncio.sleep(hours_long * HOUR + 60)
        agent.said = [reply.text for reply in await agent.events(ev.Reply)]
        agent.runs = await agent.events(ev.EpochStarted, "main:named:test/run.schedule.heartbeat.main")
    return agent


@in_virtual_time
async def test_it_beats_on_the_cheap_tier_within_its_hours_and_does_not_repeat_itself(tmp_path):
    hours = []

    def script(request):
        hours.append(datetime.fromtimestamp(time.time(), ZoneInfo(ZONE)).hour)
        return SILENCE if "The disk is full." in request.messages[0].text else "The disk is full."

    agent = await beating(tmp_path, script, 2.5, every="30m", hours="22:45-00:15", timezone=ZONE)
    assert hours == [23, 23, 0]
    assert agent.said == ["The disk is full."]
    assert {epoch.model.split("/")[1] for epoch in agent.runs} == {"cheap"}


@in_virtual_time
async def test_it_pauses_after_repeated_failure_and_says_so(tmp_path):
    def script(request):
        raise ModelError("denied", "401 bad key")

    agent = await beating(tmp_path, script, 0.5)
    assert len(agent.model.requests) == 3
    assert "paused" in agent.said[-1]


@in_virtual_time
async def test_an_empty_checklist_calls_no_model(tmp_path):
    checklist = "# Checklist\n\n<!-- one\nitem a line -->\n- [ ]\n- [x] done\n1.\n---\n"
    agent = await beating(tmp_path, lambda request: "Hello", 0.1, checklist=checklist)
    assert (agent.model.requests, agent.said) == ([], [])


def configured(folder, heartbeat):
    (folder / "HEARTBEAT.md").write_text("- Water the ferns")
    (folder / "hydrant.yaml").write_text(f"agents:\n  main:\n    heartbeat: {heartbeat}\n")
    return read_config(folder / "hydrant.yaml").config


def test_it_is_off_until_configured_and_then_reads_the_file_beside(tmp_path):
    assert configured(tmp_path, "").declared_jobs == {}
    [job] = configured(tmp_path, "{every: 30m, to: 'session:a'}").declared_jobs.values()
    assert job.prompt.endswith("- Water the ferns")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [("every: often", "an interval"), ("every: 10s", "apart"), ("every: 1h, hours: late", "HH:MM|hours")],
)
def test_a_wrong_heartbeat_is_refused(tmp_path, keys, cause):
    with pytest.raises(ConfigError, match=f"agents.main.heartbeat.*({cause})"):
        configured(tmp_path, f"{{{keys}, to: 'session:a'}}")
