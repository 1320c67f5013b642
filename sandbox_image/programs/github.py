"""Git and pull requests with a token, for the `github` skill.

Any earlier command could write to a repository, and git runs what its configuration and hooks name. So git
meets the token only in an empty repository that borrows the real one's objects, and this program lives
outside the workspace.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

_ANSWER = '!f() { test "$1" = get && printf "username=x-access-token\\npassword=%s\\n" "$TOKEN"; }; f'
_INERT = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")
_PASSED_ON = re.compile(r"(?i)PATH|LANG|(https?|no)_proxy|SSL_CERT_(FILE|DIR)")
_ADDRESS = re.compile(
    r"(?:(https?://[\w.:-]+)/|git@([\w.-]+):|(github\.com)/)?(\w[\w.-]*/[\w.-]+?)(?:\.git)?/?", re.ASCII
)


class Refused(Exception):
    pass


class Remote:
    """A repository on the one host that the token belongs to."""

    def __init__(self, address: str, scratch: Path) -> None:
        host = os.environ.get("GH_HOST") or "github.com"
        if not (found := _ADDRESS.fullmatch(address)):
            raise Refused("Give the repository as OWNER/NAME or as its URL, with no user name or token.")
        self.site, self.name = found[1] or f"https://{found[2] or found[3] or host}", found[4]
        parts = urlsplit(self.site)
        if parts.netloc.lower() != host.lower():
            raise Refused(f"The token is for {host}, so it is not sent to {parts.netloc}.")
        if parts.scheme != "https" and parts.hostname not in ("127.0.0.1", "localhost"):
            raise Refused("The token is sent only over https.")
        public = host.lower() == "github.com"
        names = ["GH_TOKEN", "GITHUB_TOKEN"] if public else ["GH_ENTERPRISE_TOKEN"]
        if not (token := next(filter(None, map(os.environ.get, names)), "")):
            raise Refused(f'There is no token for {host}. Call shell with secrets: ["{names[0]}"].')
        self.url = f"{self.site}/{self.name}.git"
        self._api = "https://api.github.com" if public else f"{self.site}/api/v3"
        self._scratch = scratch
        self._variable = names[0]
        self._env = {**bare_environment(scratch), self._variable: token}

    def git(self, *arguments: str, objects: Path | None = None) -> str:
        helper = f"credential.{self.site}.helper={_ANSWER.replace('TOKEN', self._variable)}"
        # The borrowed objects may name another repository, in which git would go and list the branches.
        settings = (*_INERT, helper, "core.alternateRefsCommand=true")
        borrowed = {"GIT_DIR": str(self._scratch / "git"), "GIT_OBJECT_DIRECTORY": str(objects)}
        env = {**self._env, **(borrowed if objects else {})}
        return run(["git", *options(settings), *arguments], self._scratch, env)

    def gh(self, *arguments: str) -> str:
        aim = {"GH_HOST": urlsplit(self.site).netloc, "GH_REPO": self.name, "GH_NO_UPDATE_NOTIFIER": "1"}
        return run(["gh", *arguments], self._scratch, {**self._env, **aim})

    def api(self, path: str, *fields: str) -> Any:
        return json.loads(self.gh("api", f"{self._api}/{path}", *fields))


class Checkout:
    """The real repository. Git gets neither the token nor a transport here."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self._folder, self._scratch = folder, scratch

    def git(self, *arguments: str, given: str = "") -> str:
        env = {**bare_environment(self._scratch), "GIT_ALLOW_PROTOCOL": "none"}
        return run(["git", *options(_INERT), *arguments], self._folder, env, given)

    def branch(self) -> str:
        if not (name := self.git("branch", "--show-current")):
            raise Refused("No branch is checked out. Make one with `git switch -c NAME`.")
        return name

    def lend(self) -> Path:
        """Make the empty repository, with this one's branches, and give the folder of their objects."""
        real, empty = self._folder / self.git("rev-parse", "--git-common-dir"), self._scratch / "git"
        run(["git", "init", "--quiet", "--bare", str(empty)], self._scratch, bare_environment(self._scratch))
        refs = self.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes")
        (empty / "packed-refs").write_text(refs + "\n" if refs else "")
        if (real / "shallow").is_file():
            shutil.copyfile(real / "shallow", empty / "shallow")
        return (real / "objects").resolve()


def bare_environment(home: Path) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
    return {**kept, "HOME": str(home), "GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_NOSYSTEM": "1"}


def options(settings: tuple[str, ...]) -> list[str]:
    return [word for setting in settings for word in ("-c", setting)]


def run(command: list[str], folder: Path, env: dict[str, str], given: str = "") -> str:
    if not shutil.which(command[0]):
        raise Refused(f"{command[0]} is not installed. Its line: sudo apt install {command[0]}")
    done = subprocess.run(
        command, cwd=folder, env=env, input=given, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise Refused(f"{done.stdout.strip()}\n{done.stderr.strip()}".strip())
    return done.stdout.strip()


def clone(remote: Remote, scratch: Path, asked: argparse.Namespace) -> str:
    folder = Path(asked.folder or remote.name.partition("/")[2]).absolute()
    remote.git("clone", "--quiet", "--", remote.url, str(folder))
    try:
        user = remote.api("user")
        name = user.get("name") or user["login"]
        email = f"{user['id']}+{user['login']}@users.noreply.{urlsplit(remote.site).hostname}"
    except (Refused, ValueError, KeyError):  # an app's token belongs to no user
        name, email = "Hydrant", "hydrant@localhost"
    checkout = Checkout(folder, scratch)
    checkout.git("config", "user.name", name)
    checkout.git("config", "user.email", email)
    return f"Cloned into {folder}, on {checkout.branch()}. Commits will be by {name} <{email}>."


def fetch(remote: Remote, scratch: Path, asked: argparse.Namespace) -> str:
    checkout = Checkout(Path.cwd(), scratch)
    objects = checkout.lend()
    remote.git("fetch", "--no-tags", remote.url, "+refs/heads/*:refs/fetched/*", objects=objects)
    update = "--format=update refs/remotes/origin/%(refname:lstrip=2) %(objectname)"
    if lines := remote.git("for-each-ref", update, "refs/fetched", objects=objects):
        checkout.git("update-ref", "--stdin", given=lines + "\n")
    return f"The branches of {remote.name} are now under origin/."


def push(remote: Remote, scratch: Path, asked: argparse.Namespace) -> str:
    checkout = Checkout(Path.cwd(), scratch)
    branch = checkout.branch()
    remote.git("push", remote.url, f"refs/heads/{branch}:refs/heads/{branch}", objects=checkout.lend())
    checkout.git("update-ref", f"refs/remotes/origin/{branch}", "HEAD")
    return f"Pushed {branch} to {remote.name}."


def pr(remote: Remote, scratch: Path, asked: argparse.Namespace) -> str:
    branch = Checkout(Path.cwd(), scratch).branch()
    base = asked.base or remote.api(f"repos/{remote.name}")["default_branch"]
    if branch == base:
        raise Refused(f"You are on {base} itself. Make a branch with `git switch -c NAME` first.")
    print(push(remote, scratch, asked), flush=True)
    texts = {"title": asked.title, "body": asked.body, "head": branch, "base": base}
    fields = [f"--raw-field={name}={value}" for name, value in texts.items()]
    made = remote.api(f"repos/{remote.name}/pulls", *fields, f"--field=draft={str(asked.draft).lower()}")
    return f"Opened {made['html_url']}"


def gh(remote: Remote, scratch: Path, asked: argparse.Namespace) -> str:
    for word in asked.arguments:
        elsewhere = re.fullmatch(r"(?i)https?://\S+", word) and not word.startswith(f"{remote.site}/")
        if elsewhere or re.match(r"-R|--repo\b|--hostname\b", word):
            raise Refused(f"{word} could take the token to another host. Name only the repository, first.")
    return remote.gh(*asked.arguments)


def main() -> None:
    parser = argparse.ArgumentParser(prog="github.py")
    choices = parser.add_subparsers(dest="name", required=True)
    commands = {action: choices.add_parser(action.__name__) for action in (clone, fetch, push, pr, gh)}
    for action, command in commands.items():
        command.add_argument("repository")
        command.set_defaults(action=action)
    commands[clone].add_argument("folder", nargs="?")
    commands[pr].add_argument("--title", required=True)
    commands[pr].add_argument("--body", default="")
    commands[pr].add_argument("--base")
    commands[pr].add_argument("--draft", action="store_true")
    commands[gh].add_argument("arguments", nargs=argparse.REMAINDER)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            print(asked.action(Remote(asked.repository, Path(scratch)), Path(scratch), asked))
        except Refused as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
