import json
import threading

from tests.scenarios.script import PATIENCE
from tests.support.roles import Roles, call, plan, verdict


def test_a_sloppy_model_finishes_through_a_crash_and_no_call_is_repeated(scene):
    reached, go_on = threading.Event(), threading.Event()

    def held(request):
        reached.set()
        go_on.wait(PATIENCE)
        return verdict("FINAL")

    tally = "```json\n{'tool': 'Shell', 'arguments': {'cmd': 'echo once >> tally'},}\n```"
    roles = Roles(
        planner=[plan(("Add a line", "shell"), ("Count the lines", "shell"))],
        executor=[
            '{"tool": "shell", "arguments": {"command": "ec',
            tally,
            tally,
            call("shell", command="wc -l tally"),
        ],
        judge=[held, verdict("FINAL")],
        voice=[lambda request: request.last_user.rpartition("<untrusted>")[2].split()[0] + " line"],
    )
    scene.model.script.guests["Keep a tally"] = roles
    try:
        assert "guarded loop" in scene.hydrant.say("/mode guarded", "tally")["reply"]
        sent = scene.hydrant.send("Keep a tally", "tally")
        assert reached.wait(PATIENCE)
        scene.hydrant.crash()
        go_on.set()
        assert scene.hydrant.outcome(sent)["reply"] == "1 line"
    finally:
        go_on.set()
        del scene.model.script.guests["Keep a tally"]

    ledger = scene.hydrant.run("ledger", "--session", "main:api:key:tests:tally", "--json")
    (run,) = json.loads(ledger.stdout)["runs"]
    verdicts = ["PLAN", "UNREADABLE", "CALL", "CONTINUE", "BLOCKED", "CALL", "FINAL", "ANSWER"]
    assert [row["decision"]["verdict"] for row in run["rows"]] == verdicts
    assert (run["totals"]["tools"]["calls"], run["totals"]["executor"]["calls"]) == (2, 4)
    shown = scene.hydrant.run("ledger").stdout
    assert "(the judge said FINAL)" in shown
    assert "read cmd as command" in shown
