import hashlib
import json
import re
import uuid
from pathlib import Path

from tests.scenarios.script import PATIENCE
from tests.support import forge
from tests.support.bug_fix import SECRET, bug_fix, request_for

TOPIC = 4141


def test_a_private_repository_is_cloned_fixed_checked_and_sent_as_a_pull_request(scene):
    hydrant, telegram, token = scene.hydrant, scene.telegram, str(uuid.uuid4())

    def say(text, answer):
        assert telegram.update(text, topic=TOPIC).post(hydrant.url).status_code == 200
        return telegram.wait_for(answer, timeout=PATIENCE)

    def shell(command, answer):
        return say(f"<<call shell {json.dumps({'command': command})}>>", answer).text

    # A sandbox cannot reach this machine's loopback servers, so the forge runs inside it.
    written = json.dumps({"path": "forge.txt", "content": Path(forge.__file__).read_text()})
    say(f"<<call write_file {written}>>", "forge.txt")
    start = (
        f"setsid python3 forge.txt /tmp/forge {hashlib.sha256(token.encode()).hexdigest()} &>/dev/null & "
        "echo $! > /tmp/pid; cd /tmp; until test -s forge/port; do sleep 0.1; done; echo port $(<forge/port)"
    )
    port = re.search(r"port (\d+)", shell(start, "Results: port"))[1]
    url = f"http://127.0.0.1:{port}/{forge.NAME}"
    say(f"/secret set {SECRET} {token}", f"Stored {SECRET}.")

    with scene.model.script.playing(request_for(url), bug_fix(url)):
        question = say(request_for(url), f"clone {url}")
        telegram.press(question, "Once").post(hydrant.url)
        question = telegram.wait_for(f"pr {url}", timeout=PATIENCE)
        telegram.press(question, "Once").post(hydrant.url)
        assert telegram.wait_for("Here it is", timeout=PATIENCE).text == f"Here it is: {url}/pull/1"

    found = f"grep -rlE '{token[:8]}-[0-9a-f]{{4}}-' . /tmp | wc -l"
    last = shell(f"kill $(cat /tmp/pid); echo kept $({found}); tail -1 /tmp/forge/log", "Results: kept")
    say(f"/secret remove {SECRET}", f"Removed {SECRET}.")
    assert all(text in last for text in ("kept 0", "fix/add", "tester: Make add add", "return a + b"))
    assert token not in repr(scene.model.requests)
