import hashlib
import hmac
import json
import threading

from tests.scenarios.script import PATIENCE


def added(scene, name, prompt, *options):
    done = scene.hydrant.run("triggers", "add", name, prompt, *options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_signed_delivery_is_answered_once_though_its_worker_is_killed(scene):
    hydrant, asked, killed = scene.hydrant, threading.Event(), threading.Event()

    def model(request):
        asked.set()
        killed.wait(PATIENCE)
        return "Pushed: " + ("a gasket" if "fix the gasket" in request.last_user else "nothing")

    def post(secret, delivery):
        body = json.dumps({"commits": [{"message": "fix the gasket"}]}).encode()
        headers = {
            "X-Hub-Signature-256": f"sha256={hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()}",
            "X-GitHub-Event": "push",
            "X-GitHub-Delivery": delivery,
        }
        return hydrant.request("POST", "/hooks/pushes", key="", content=body, headers=headers).status_code

    scene.telegram.chats.add(7301)
    scene.model.script.guests["Sum up this push"] = model
    secret = added(scene, "pushes", "Sum up this push", "--to", "telegram:7301", "--event", "push")
    assert [post("a wrong secret", "1"), post(secret, "1")] == [401, 202]
    assert asked.wait(PATIENCE)
    hydrant.crash()
    killed.set()
    assert scene.telegram.wait_for("Pushed: a gasket", chat=7301, timeout=PATIENCE)
    assert [post(secret, "1"), post(secret, "2")] == [200, 200]
    assert hydrant.run("triggers", "remove", "pushes").returncode == 0
    assert post(secret, "3") == 401
    assert sum("Pushed:" in text for text in scene.telegram.texts) == 1


def test_a_trigger_outlasts_a_redeploy_and_its_answer_joins_the_history(scene):
    hydrant = scene.hydrant
    key = added(scene, "builds", "<<say The kiln is cold>>", "--to", "session:builds", "--auth", "bearer")
    hydrant.redeploy()
    hydrant = hydrant.as_owner()
    assert hydrant.request("POST", "/hooks/builds", key=key, json={"build": 7}).status_code == 202
    page = {"events": []}
    while not page["events"]:
        page = hydrant.request("GET", "/v1/sessions/builds/events", params={"wait": 20}).json()
    assert page["events"][0]["text"] == "The kiln is cold"
    assert hydrant.say("<<measure The kiln is cold>>", "builds")["reply"] == "2 times"
