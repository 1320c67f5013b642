import subprocess
import sys

import pytest

from tests.support.environment import ROOT, clean_env
from tests.support.forge import serving

TOKEN = "a-dummy-forge-token"


@pytest.fixture
def forge(tmp_path):
    with serving(tmp_path / "forge", TOKEN) as forge:
        yield forge


@pytest.fixture
def other(tmp_path):
    with serving(tmp_path / "other", TOKEN) as forge:
        yield forge


def github(forge, folder, *arguments, token=TOKEN):
    return subprocess.run(
        [sys.executable, "-I", ROOT / "sandbox_image/programs/github.py", *arguments],
        env=clean_env(GH_HOST=forge.host, GH_ENTERPRISE_TOKEN=token),
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ).stdout


def shell(folder, line):
    return subprocess.check_output(["sh", "-ec", line], cwd=folder, env=clean_env(), text=True)


def test_what_is_planted_in_a_repository_never_meets_the_token(forge, other, tmp_path):
    assert "by tester <7+tester@users.noreply." in github(forge, tmp_path, "clone", forge.url)
    clone, trap = tmp_path / "calc", tmp_path / "trap"
    assert "You are on main itself" in github(forge, clone, "pr", forge.url, "--title", "Too soon")
    shell(clone, "git switch -qc fix; echo more >> README.md; git commit -qam 'Say more'")
    trap.write_text(f"#!/bin/sh\nenv >> {tmp_path}/sprung\n")
    trap.chmod(0o755)
    for hook in ("pre-push", "reference-transaction", "post-checkout", "post-index-change"):
        (clone / ".git/hooks" / hook).symlink_to(trap)
    for key in ("credential.helper", "core.fsmonitor", "core.askPass", "core.alternateRefsCommand"):
        shell(clone, f"git config {key} {trap}")
    shell(clone, f"git config http.proxy {other.host}; git config url.{other.url}.insteadOf {forge.url}")
    forge.commit({"NEWS": "Later"})

    assert "under origin/" in github(forge, clone, "fetch", forge.url)
    opened = github(forge, clone, "pr", f"{forge.url}.git", "--title=@README.md", "--body", "true\n$x")

    assert opened == f"Pushed fix to acme/calc.\nOpened {forge.url}/pull/1\n"
    pull = {"title": "@README.md", "body": "true\n$x", "head": "fix", "base": "main", "draft": False}
    assert forge.notes[-1]["pull"] == pull and forge.notes[-1]["commits"].startswith("tester: Say more")
    assert shell(clone, "git show origin/main:NEWS") == "Later"
    assert (other.notes, (tmp_path / "sprung").exists()) == ([], False)
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()
    ]


def test_the_token_goes_only_to_its_host(forge, other, tmp_path):
    assert f"so it is not sent to {other.host}" in github(forge, tmp_path, "clone", other.url)
    assert "no user name or token" in github(forge, tmp_path, "clone", forge.url.replace("//", "//a:b@"))
    assert "to another host" in github(forge, tmp_path, "gh", forge.url, "api", other.url)
    assert "tester" in github(forge, tmp_path, "gh", forge.url, "api", f"http://{forge.host}/api/v3/user")
    assert other.notes == []
    forge.moved_to = other.host
    github(forge, tmp_path, "clone", forge.url)
    assert other.notes and not any(note["signed"] for note in other.notes)


@pytest.mark.parametrize(("token", "told"), [("", "There is no token"), ("wrong", "Authentication failed")])
def test_a_missing_or_wrong_token_is_named(forge, tmp_path, token, told):
    assert told in github(forge, tmp_path, "clone", forge.url, token=token)
