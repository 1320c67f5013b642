"""The audit and an erasure from outside, while the workers run."""

import json

WORD = "okapi"


def test_a_session_is_audited_exported_and_forgotten_and_goes_on(scene):
    hydrant = scene.hydrant.as_owner()

    def output(*arguments):
        done = hydrant.run(*arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    for order in (f"<<shell echo {WORD} | tee kept>>", f"{'long ' * 8000}<<remind +1d {WORD}>>"):
        assert hydrant.say(order, "forgotten")["reply"].startswith("Results:")
    found = json.loads(output("audit", "search", WORD, "--json"))
    assert [call["fate"] for deed in found for call in deed["calls"]] == ["ran", "ran"]
    assert '"record":"schedules"' in output("export", "forgotten")
    assert WORD in output("run", "--session", "auditor", f"/audit search {WORD}")
    assert "Every prompt" in output("run", "--session", "auditor", "/audit instructions")

    assert "Erased" in output("forget", "--session", "forgotten", "--yes")

    stored = [path.read_bytes() for path in hydrant.home.glob("hydrant.db*")]  # while `serve` has it open
    assert not any(WORD.encode() in content for content in stored)
    assert WORD not in output("export", "forgotten") + output("export", "auditor")
    assert "No such file" in hydrant.say("<<shell cat kept>>", "forgotten")["reply"]
    assert "erased: " in output("audit", "verify")
    assert "All journals verify" in output("run", "--session", "auditor", "/audit verify")
