import json
import subprocess
import sys

import pytest

from tests.support.environment import ROOT, clean_env
from tests.support.forge import PROJECT
from tests.support.sandbox_packages import PYTHON

FIXED = PROJECT | {"calc.py": "def add(a, b):\n    return a + b\n"}


@pytest.fixture
def check(tmp_path):
    def check(files, path="/workspace", commands=None, programs=f"{PYTHON.parent}:/usr/bin:/bin"):
        for name, text in files.items():
            (tmp_path / "w" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "w" / name).write_text(text)
            (tmp_path / "w" / name).chmod(0o755 if text.startswith("#!") else 0o644)
        order = json.dumps({"tops": {"/workspace": "."}, "paths": [path], "commands": commands or {}})
        done = subprocess.run(
            [sys.executable, ROOT / "sandbox_image/programs/check.py", order],
            env=clean_env(PATH=programs, TMPDIR=tmp_path, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1),
            cwd=tmp_path / "w",
            capture_output=True,
            text=True,
        )
        assert not done.stderr
        return done.returncode, done.stdout

    return check


def test_each_step_gets_a_verdict_and_the_project_stays_as_it_was(check, tmp_path):
    settings = "[tool.ruff]\nfix = true\n\n[tool.mypy]\nfiles = ['typed.py']\n"
    files = PROJECT | {"pyproject.toml": settings, "typed.py": "import os\n\nname: str = 1\n"}
    code, output = check(files)
    assert code == 1
    assert all(f"\n{step}: FAILED (exit code 1)\n    " in output for step in ("ruff", "mypy", "pytest"))
    assert all(cause in output for cause in ("F401", "Incompatible types", "assert -1 == 5"))
    assert {path.name: path.read_text() for path in (tmp_path / "w").iterdir()} == files


def test_a_folder_takes_the_projects_in_it_and_a_file_only_its_own(check):
    files = {f"good/{name}": text for name, text in FIXED.items()} | {"loose.py": "print(undefined)\n"}
    code, output = check(files)
    assert code == 1 and output.startswith("== /workspace\n-- without /workspace/good\nruff: FAILED")
    code, output = check(files, "/workspace/good/calc.py")
    assert code == 0 and output.startswith("== /workspace/good\n") and "pytest: passed (1 passed" in output


def test_tests_run_only_in_the_projects_own_environment(check, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "w/.venv"], check=True)
    code, output = check(FIXED)
    assert code == 3 and "ruff: passed" in output
    assert "pytest: NOT RUN" in output and output.endswith("/w/.venv/bin/python pytest\n")


@pytest.mark.parametrize(
    ("files", "code", "told"),
    [
        ({"a.py": "import os\n"}, 4, "There are no tests"),
        ({"a.py": "", "pytest.ini": ""}, 4, "pytest: no tests"),
        ({"test.sh": "true\n"}, 4, "There are no tests"),
        ({"a.sh": "if\n"}, 1, "syntax of a.sh: FAILED"),
        ({"a.rb": ""}, 3, "Nothing here has a known linter or tests"),
        ({"Makefile": "test:\n\tfalse\n"}, 1, "make test: FAILED"),
    ],
)
def test_a_result_says_how_much_it_shows(check, files, code, told):
    result = check(files)
    assert result[0] == code and told in result[1]


@pytest.mark.parametrize(
    ("line", "code", "told"),
    [("test -f calc.py", 0, "passed"), ("echo '== /x'; false", 1, "\n    == /x"), ("absent", 3, "NOT RUN")],
)
def test_configured_commands_replace_the_detected_ones(check, line, code, told):
    result = check(PROJECT, commands={"own": line})
    assert result[0] == code and told in result[1] and "pytest" not in result[1]


@pytest.mark.parametrize(
    ("build", "ran"),
    [('b.step("test", "Run")', ["build --prefix", "build test"]), ("", ["build --prefix", "test ./a.zig"])],
)
def test_zig_builds_and_then_tests(check, tmp_path, build, ran):
    files = {"build.zig": f"// {build}", "a.zig": 'test "a" {}', ".bin/zig": '#!/bin/sh\necho "$1 $2"\n'}
    code, output = check(files, programs=f"{tmp_path}/w/.bin")
    assert code == 0 and [line.partition("passed ")[2] for line in output.splitlines()[1:]] == [
        f"({words})" for words in ran
    ]


def test_a_step_that_cannot_start_is_not_run(check):
    code, output = check({"a.zig": "", ".bin/zig": "#!/absent\n"}, programs=".bin")
    assert code == 3 and "NOT RUN, as it could not start" in output
