import json
import threading

import pytest

from tests.scenarios.script import PATIENCE


def call(tool, **arguments):
    """The steps' own orders are escaped, so that the script sees only this one."""
    escaped = json.dumps(arguments).replace("<", "\\u003c").replace(">", "\\u003e")
    return f"<<call {tool} {escaped}>>"


def test_a_saved_pipeline_skips_what_needs_a_failed_step_and_retries_only_that(scene):
    steps = [
        {"name": "source", "task": "<<say Sap>>"},
        {"name": "reader", "task": "{{source}} {{source}} <<measure Sap>>"},
        {"name": "broken", "task": "<<fail>>"},
        {"name": "behind", "task": "<<say never>>", "depends_on": ["broken"]},
    ]
    assert "Saved" in scene.hydrant.say(call("save_pipeline", name="sap", steps=steps), "saver")["reply"]
    report = scene.hydrant.say("/pipelines run sap", "saver")["reply"]
    assert "- behind: skipped" in report
    assert "Output of reader:\n3 times" in report
    again = scene.hydrant.say("/tasks retry", "saver")["reply"]
    assert "- reader: done earlier\n- broken: failed" in again


@pytest.mark.parametrize("upset", ["crash", "redeploy"])
def test_a_pipeline_goes_on_from_the_step_that_was_running(scene, upset):
    reached, go_on, first = threading.Event(), threading.Event(), f"First before the {upset}"
    script = scene.model.script

    def holding(request):
        if f"Hold for the {upset}" in request.last_user and "<<call" not in request.last_user:
            reached.set()
            go_on.wait(PATIENCE)
        return script(request)

    steps = [
        {"name": "one", "task": f"<<say {first}>>"},
        {"name": "two", "task": f"Hold for the {upset} <<say Second>>", "depends_on": ["one"]},
        {"name": "three", "task": "{{two}} <<measure Second>>"},
    ]
    scene.model.script = holding
    try:
        sent = scene.hydrant.send(call("run_pipeline", steps=steps), f"pipeline-{upset}")
        assert reached.wait(PATIENCE)
        getattr(scene.hydrant, upset)()
    finally:
        scene.model.script = script
        go_on.set()
    report = scene.hydrant.outcome(sent)["reply"]
    assert "3 of 3 steps done" in report
    assert "2 times" in report
    assert sum(f"<<say {first}>>" in request.last_user for request in scene.model.requests) == 1
