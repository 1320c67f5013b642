"""Random graphs on workers that crash and pause, with duplicated and reordered rings, all by one seed."""

import asyncio
import contextlib
import logging
from collections import Counter

import pytest

from hydrant.domain.errors import BackendError
from hydrant.domain.inbox import Address, Command, Message
from hydrant.features.pipelines import advancing
from hydrant.ports.models import ModelError
from hydrant.sessions import pipelines, shift
from hydrant.sessions.tasks import rows
from tests.support import virtual_time
from tests.support.agent import asked
from tests.support.simulation import SESSIONS, Process, World

SESSION = SESSIONS[0]
WIDTH = 3
CHAT = Address("chat", chat=SESSION)


class Graphs(World):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        dice, names = self.dice, [f"s{n}" for n in range(self.dice.randint(2, 11))]
        self.needs = {
            name: dice.sample(names[:n], min(n, dice.choice([0, 1, 1, 3]))) for n, name in enumerate(names)
        }
        self.failing = {name for name in names if dice.random() < 0.2}
        self.asked = Counter()

    async def think(self, request):
        name, _, given = asked(request).partition(":")
        self.asked[name] += 1
        assert all(f"<{need}>" in given for need in self.needs[name])
        await asyncio.sleep(self.dice.choice([0.1, 2, 20]))
        if name in self.failing:
            raise ModelError("denied", "no credit")
        return f"<{name}>"

    def expected(self):
        states = {}
        for name, needs in self.needs.items():
            runs = all(states[need] == "done" for need in needs)
            states[name] = "skipped" if not runs else "failed" if name in self.failing else "done"
        return states

    async def report_of(self, item):
        count = len(self.replies(SESSION))
        for _ in range(2):
            while True:
                with contextlib.suppress(BackendError):
                    await Process(self).runtime.inbox.send(SESSION, item)
                    break
        async with asyncio.timeout(3000):
            while len(self.replies(SESSION)) == count:
                states = Counter(
                    task.state for task in await rows.tree(self.backend.table, SESSION) if task.key
                )
                assert states["queued"] + states["running"] <= WIDTH
                await asyncio.sleep(5)
        await asyncio.sleep(150)  # for whatever a paused worker still does
        [reply] = self.replies(SESSION)[count:]
        return reply.text

    async def started(self):
        tasks = await rows.tree(self.backend.table, SESSION)
        assert all(task.over for task in tasks)
        return Counter(task.label for task in tasks if task.key)

    async def run(self):
        jobs = [asyncio.create_task(job()) for job in (self.work, self.work, self.work, self.schedule)]
        steps = [
            {"name": name, "task": f"{name}: " + " ".join(f"{{{{{need}}}}}" for need in needs)}
            for name, needs in self.needs.items()
        ]
        self.dice.shuffle(steps)
        report = await self.report_of(
            Message("go", "go", "terminal", CHAT, call=pipelines.run_call(steps=steps))
        )
        states = self.expected()
        assert all(f"- {name}: {state}" in report for name, state in states.items()), report
        ran = Counter(name for name, state in states.items() if state != "skipped")
        assert (await self.started(), self.asked.keys()) == (ran, ran.keys())
        if left := [name for name, state in states.items() if state != "done"]:
            self.failing, self.asked = set(), Counter()
            report = await self.report_of(Command("again", "retry", "terminal", CHAT, name="tasks"))
            assert f"{len(states)} of {len(states)} steps done" in report, report
            assert (await self.started(), self.asked.keys()) == (ran + Counter(left), set(left))
        for job in jobs:
            assert job.cancel(), job.exception()


@pytest.mark.parametrize("seed", range(9))
def test_each_step_starts_once_after_its_dependencies_and_a_retry_does_the_rest(tmp_path, monkeypatch, seed):
    # Workers die so often here that a session would now and then give up, which is tested elsewhere.
    monkeypatch.setattr(shift, "ATTEMPTS", 1000)
    monkeypatch.setattr(advancing, "_AT_ONCE", WIDTH)
    logging.disable()
    try:
        virtual_time.run(Graphs(tmp_path, seed, [0.002, 0.005, 0.01][seed % 3]).run())
    finally:
        logging.disable(logging.NOTSET)
