import json

from tests.support.model_server import Calls, ModelServer
from tests.support.served import Served
from tests.support.terminal import Shell


def script(request):
    if request.results:
        return " ".join(request.results)
    text = request.last_user.splitlines()[-1]
    if text.startswith("remember "):
        return Calls(("remember", {"text": text.removeprefix("remember ")}))
    return request.last_user


def test_memories_are_made_listed_searched_and_forgotten_from_the_terminal(tmp_path):
    hydrant = Shell(tmp_path)
    with ModelServer(script) as model:
        hydrant.configure(model)
        assert "Remembered as" in hydrant("run", "remember my locker is 4821").stdout
        assert "(private)" in hydrant("memory", "add", "\x1b[2Jpin = 77", "--person", "telegram:5").stdout
        seen = hydrant("run", "Which locker, which pin?", "--session", "later").stdout
    assert ("4821" in seen, "= 77" in seen, ": 77" in seen) == (True, False, False)
    assert "\\x1b[2Jpin: 77" in hydrant("memory", "list").stdout
    [locker] = json.loads(hydrant("memory", "list", "--json", "--person", "terminal").stdout)
    assert (locker["text"], locker["via"]) == ("my locker is 4821", "remember")
    assert hydrant("memory", "forget", locker["id"]).returncode == 0
    assert "4821" not in hydrant("memory", "search", "locker").stdout
    assert "There is no memory" in hydrant("memory", "forget", locker["id"]).stderr


def test_a_key_without_admin_reads_neither_the_terminals_session_nor_another_keys(tmp_path):
    with ModelServer(script) as model, Served(tmp_path, {"models": {"main": model.config()}}) as served:
        served.run("memory", "add", "locker = 4821")
        assert "4821" in served.run("run", "Which locker?", "--session", "default").stdout
        assert "4821" in str(served.as_owner().events())
        assert served.events() == []
        served.say("remember my pin is 7755")
        assert "4821" not in str(model.requests[-1].body)
        served.key = served.create_key("another")
        assert served.events() == []
        served.say("Which pin?")
        assert "7755" not in str(model.requests[-1].body)
