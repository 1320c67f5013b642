"""`hydrant mounts`, and the offer to mount a project."""

import pytest

from tests.support.model_server import Calls, ModelServer
from tests.support.terminal import Shell


@pytest.fixture
def hydrant(tmp_path):
    def script(request):
        return (
            request.results[0] if request.results else Calls(("read_file", {"path": "/mnt/project/README"}))
        )

    shell = Shell(tmp_path)
    (shell.cwd / ".git").mkdir()
    (shell.cwd / "README").write_text("A narwhal counter")
    (shell.home / "accepted.json").touch()
    with ModelServer(script) as shell.model:
        shell.configure(shell.model)
        yield shell


def test_a_project_is_offered_once_and_only_on_a_terminal(hydrant):
    assert "out of reach" in hydrant("run", "summarise this repo").stdout
    with hydrant.terminal("run", "summarise this repo") as terminal:
        terminal.expect("Mount it?")
        terminal.type("ro\n")
        terminal.expect("narwhal")
    hydrant.cwd = hydrant.cwd / "src"
    hydrant.cwd.mkdir()
    assert "narwhal" in hydrant("run", "summarise this repo").stdout
    assert "out of reach" in hydrant("run", "--mount", "no", "summarise this repo").stdout


def test_the_home_folder_is_never_mounted(hydrant):
    done = hydrant("run", "--mount", "rw", "hello", HOME=str(hydrant.cwd))
    assert (done.returncode, "all of your own files" in done.stderr) == (1, True)


def test_the_allowlist_is_kept_from_the_command_line(hydrant):
    hydrant.configure(
        hydrant.model, agents={"main": {"mounts": {"w": {"source": str(hydrant.cwd), "write": True}}}}
    )
    assert "own data" in hydrant("mounts", "allow", "..").stderr
    assert "no wildcard" in hydrant("mounts", "allow", "s3://data/*").stderr
    hydrant("mounts", "allow", ".")
    assert f"main: /mnt/w  {hydrant.cwd}  read-only" in hydrant("mounts").stdout
    hydrant("mounts", "remove", ".")
    assert "does not permit" in hydrant("mounts", "list").stdout
