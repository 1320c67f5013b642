import time

from hydrant.client import Client, Order
from tests.scenarios.script import PATIENCE


def replies(scene, session, last):
    deadline = time.time() + PATIENCE
    while last not in (texts := [event.get("text") for event in scene.hydrant.events(session)]):
        assert time.time() < deadline, texts
        time.sleep(0.2)
    return texts


def ended_runs(scene, job):
    deadline = time.time() + PATIENCE
    with Client(scene.hydrant.url, scene.hydrant.key) as client:
        while "running" in (states := [run.state for run in client.schedule_runs(job)]):
            assert time.time() < deadline
            time.sleep(0.2)
    return states


def test_a_scheduled_task_is_answered_once_though_its_worker_is_killed(scene):
    script = scene.model.script
    script.holding.clear()
    script.released.clear()
    with Client(scene.hydrant.url, scene.hydrant.key) as client:
        job = client.schedule("killed-job", Order("+1s", prompt="<<hold>>"))
    assert script.holding.wait(PATIENCE)
    scene.hydrant.crash()
    script.released.set()
    replies(scene, "killed-job", "Released")
    script.holding.clear()
    script.released.clear()
    assert ended_runs(scene, job.id) == ["delivered"]
    assert replies(scene, "killed-job", "Released").count("Released") == 1


def test_a_reminder_outlasts_a_redeploy(scene):
    said = scene.hydrant.say("/notify +4s Still here", "redeployed-job")["reply"]
    scene.hydrant.redeploy()
    assert replies(scene, "redeployed-job", "Reminder: Still here").count("Reminder: Still here") == 1
    job = said.partition("Its id is ")[2][:8]
    assert ended_runs(scene, job) == ["delivered"]
    assert "delivered" in scene.hydrant.run("schedules", "show", job).stdout
