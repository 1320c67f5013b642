import json


def call(tool, **arguments):
    return f"<<call {tool} {json.dumps(arguments)}>>"


def test_a_zone_is_set_by_asking_and_a_workspaces_conventions_reach_the_model(scene):
    assert "Asia/Tokyo" in scene.hydrant.say(call("chat_timezone", to="Tokyo"), "asker")["reply"]
    assert "Asia/Tokyo" in scene.hydrant.say("/status", "asker")["reply"]
    written = scene.hydrant.say(call("write_file", path="AGENTS.md", content="Rhyme always."), "asker")
    assert "holds the conventions" in written["reply"]
    assert "Rhyme always." in written["reply"]


def test_a_failure_is_listed_as_a_lesson_and_recalled_when_it_comes_again(scene):
    failing = call("chat_timezone", to="Lemuria")
    scene.hydrant.say(failing, "pupil")
    replies = (scene.hydrant.say(failing, f"pupil-{n}")["reply"] for n in range(20))
    assert any("this error has come before" in reply for reply in replies)
    listed = scene.hydrant.say("/lessons", "pupil")["reply"]
    assert listed.count("I know no time zone 'Lemuria'") == 1
    name = listed.partition("I know no time zone 'Lemuria'")[2].splitlines()[1].split()[0]
    assert scene.hydrant.say(f"/lessons remove {name}", "pupil")["reply"] == "The lesson is removed."
