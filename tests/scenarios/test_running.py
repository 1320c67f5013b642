from tests.scenarios.script import PATIENCE


def test_python_keeps_its_variables_between_messages(scene):
    def run(code):
        return scene.hydrant.say(f'<<call python {{"code": "{code}"}}>>', "kernel")["reply"]

    assert "new Python process" in run("answer = 6")
    assert "42" in run("answer * 7")


def test_a_background_job_reports_back_to_its_chat(scene):
    # The script obeys the last order in a message, which here is the job's output.
    call = '{"command": "printf \'<%s>\' \'<say The build is done>\'", "background": true}'
    assert scene.telegram.update(f"<<call shell {call}>>").post(scene.hydrant.url).status_code == 200
    assert scene.telegram.wait_for("The build is done", timeout=PATIENCE)


def test_a_person_runs_a_command_beside_the_agent(scene):
    scene.hydrant.as_owner().say("<<shell echo from the agent > note>>", "beside")
    assert scene.hydrant.run("exec", "--session", "beside", "cat", "note").stdout == "from the agent\n"
