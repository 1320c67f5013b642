import subprocess
import sys

import pytest

from tests.support.environment import clean_env
from tests.support.served import stop_sandboxes


@pytest.fixture
def hydrant(tmp_path):
    def hydrant(*words):
        env = clean_env(HYDRANT_HOME=str(tmp_path / "home"))
        command = [sys.executable, "-m", "hydrant", *words]
        return subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    yield hydrant
    stop_sandboxes(tmp_path / "home")


def test_it_gives_the_output_and_the_exit_code_and_leaves_a_record(hydrant):
    first = hydrant("exec", "--session", "work", "echo kept > 'a b'; echo '[exit code 0]'; sleep 1.2; exit 3")
    assert (first.returncode, first.stdout, first.stderr) == (3, "[exit code 0]\n", "")
    second = hydrant("exec", "--session", "main:named:work", "cat", "-n", "a b")
    assert (second.returncode, second.stdout) == (0, "     1\tkept\n")
    assert "cat -n 'a b'" in hydrant("export", "work").stdout


def test_a_mistyped_session_id_is_refused(hydrant):
    refused = hydrant("exec", "--session", "main:telegram:tg:1", "ls")
    assert refused.returncode == 1 and "There is no session" in refused.stderr
