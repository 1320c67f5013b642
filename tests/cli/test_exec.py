import pytest

from tests.support.model_server import Calls, ModelServer
from tests.support.served import stop_sandboxes


@pytest.fixture(autouse=True)
def stopped_afterwards(hydrant):
    yield
    stop_sandboxes(hydrant.home)


def test_it_gives_the_output_and_the_exit_code_and_leaves_a_record(hydrant):
    first = hydrant("exec", "--session", "work", "echo kept > 'a b'; echo '[exit code 0]'; sleep 1.2; exit 3")
    assert (first.returncode, first.stdout, first.stderr) == (3, "[exit code 0]\n", "")
    second = hydrant("exec", "--session", "main:named:work", "cat", "-n", "a b")
    assert (second.returncode, second.stdout) == (0, "     1\tkept\n")
    assert "cat -n 'a b'" in hydrant("export", "work").stdout


def test_it_says_what_the_chat_would_hear_and_the_next_run_does_not_show_its_result_again(hydrant):
    with ModelServer(lambda request: "Hello.") as model:
        hydrant.configure(model, sandbox={"launcher": "host"})
        hydrant("run", "--session", "work", "Hi")
        done = hydrant("exec", "--session", "work", "echo once")
        assert done.stdout == "once\n" and "directly on this machine" in done.stderr
        assert hydrant("run", "--session", "work", "Hi").stderr == ""


def test_a_mistyped_session_id_is_refused(hydrant):
    refused = hydrant("exec", "--session", "main:telegram:tg:1", "ls")
    assert refused.returncode == 1 and "There is no session" in refused.stderr


def test_a_job_outlives_run_which_says_where_it_reports_back(hydrant):
    job = {"command": "sleep 100", "background": True}
    with ModelServer(lambda request: "Begun." if request.results else Calls(("shell", job))) as model:
        hydrant.configure(model)
        assert (
            "reports back in `hydrant chat --session work`"
            in hydrant("run", "--session", "work", "Go").stderr
        )
        assert "(started" in hydrant("run", "--session", "work", "/jobs").stdout
