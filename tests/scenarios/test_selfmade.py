import json

from tests.scenarios.script import PATIENCE

CODE = '''def to_miles(km: float) -> str:
    """Convert kilometres to miles."""
    return f"{km / %s:.1f} %s"
'''
TESTS = "def test_a_marathon():\n    assert to_miles(42.195).startswith('26.2')"


def call(tool, **arguments):
    return f"<<call {tool} {json.dumps(arguments)}>>"


def test_a_tool_fails_its_test_is_fixed_is_used_elsewhere_and_is_rolled_back(scene):
    hydrant, telegram = scene.hydrant, scene.telegram

    def create(code):
        telegram.update(call("create_tool", name="to_miles", code=code, tests=TESTS)).post(hydrant.url)

    def elsewhere():
        return hydrant.say(call("to_miles", km=100), "traveller")["reply"]

    create(CODE % (1.8, "miles"))
    assert telegram.wait_for("test_a_marathon failed", timeout=PATIENCE)
    assert "to_miles" not in hydrant.run("tools").stdout

    create(CODE % (1.609, "miles"))
    question = telegram.wait_for("km / 1.609", timeout=PATIENCE)
    telegram.press(question, "Once").post(hydrant.url)
    assert telegram.wait_for("to_miles is stored, as version 1", timeout=PATIENCE)
    assert "62.2 miles" in elsewhere()

    # This one is too long for a message, so its buttons are under a file.
    create(CODE % (1.609, "leagues") + "# A remark.\n" * 200)
    assert telegram.wait_for("All of it is in the file to_miles.txt", timeout=PATIENCE)
    telegram.press(telegram.wait_for("to_miles.txt, for request", timeout=PATIENCE), "Once").post(hydrant.url)
    assert telegram.wait_for("to_miles is stored, as version 2", timeout=PATIENCE)
    assert "62.2 leagues" in elsewhere()

    assert (
        '+    return f"{km / 1.609:.1f} leagues"' in hydrant.say("/tools diff to_miles", "traveller")["reply"]
    )
    assert hydrant.run("tools", "rollback", "to_miles").stdout == "to_miles is at version 1.\n"
    assert "62.2 miles" in elsewhere()
    assert hydrant.run("tools", "delete", "to_miles").returncode == 0
    assert "There is no tool 'to_miles'" in elsewhere()
