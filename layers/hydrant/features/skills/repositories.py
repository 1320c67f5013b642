"""Fetches one commit of a git repository. Nothing is checked out, so no hook, filter or submodule runs."""

import os
import re
import resource
import subprocess
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from hydrant.domain.errors import HydrantError
from hydrant.features.skills.unpacking import MAX_BYTES

_SECONDS = 300
_SCP = re.compile(r"\w[\w.-]*@\w[\w.-]*:[\w~/][^\s]*")
_REF = re.compile(r"\w[\w./+@-]{0,199}")
# As a browser shows a folder or a file on GitHub or GitLab.
_PAGE = re.compile(r"(https?://[^/]+/[^/]+/.+?)(?:/-)?/(?:tree|blob)/([^/]+)/?(.*?)(?:/?SKILL\.md)?/?")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_AS_COMMITTED = "* -export-ignore -export-subst -filter -ident -text -working-tree-encoding\n"
_SETTINGS = ("core.hooksPath=/dev/null", "fetch.unpackLimit=1", "gc.auto=0", "maintenance.auto=false")


class Repository(NamedTuple):
    url: str
    ref: str
    path: str

    @property
    def shown(self) -> str:
        """Without a token that it may hold."""
        return re.sub(r"(?<=://)[^/]*@", "", self.url)

    @property
    def name(self) -> str:
        return re.split("[/:]", self.url.rstrip("/"))[-1].removesuffix(".git")


def is_url(source: str) -> bool:
    return bool(re.match(r"[A-Za-z][\w+.-]*(?:://|::)", source) or _SCP.fullmatch(source))


def named(source: str, ref: str, path: str) -> Repository:
    """From `URL`, `URL#REF` or a page's address. `ref` and `path` count where they are given."""
    url, _, own_ref = source.removeprefix("git+").partition("#")
    if page := _PAGE.fullmatch(url):
        url, own_ref, path = page[1], unquote(page[2]), path or unquote(page[3])
    try:
        parts = urlsplit(url)
        is_known = parts.scheme in ("https", "ssh", "file") and url.startswith(f"{parts.scheme}://")
        is_local = url.startswith("http://") and parts.hostname in _LOOPBACK
    except ValueError:
        is_known = is_local = False
    if not (is_known or is_local or _SCP.fullmatch(url)):
        raise HydrantError("A repository's address starts with https://, ssh://, file:// or git@HOST:.")
    if not _REF.fullmatch(ref := ref or own_ref or "HEAD"):
        raise HydrantError(f"{ref[:80]!r} is not a branch, a tag or a commit.")
    return Repository(url, ref, path)


def fetch(repository: Repository, scratch: Path) -> tuple[Path, str]:
    """A tar file of its files, and the commit's id."""
    store, tar = scratch / "git", scratch / "repository.tar"
    _git(repository, store, "init", "--bare", "--template=")
    (store / "info").mkdir()
    (store / "info" / "attributes").write_text(_AS_COMMITTED)
    only = ("--depth=1", "--no-tags", "--no-recurse-submodules")
    _git(repository, store, "fetch", "--quiet", *only, "--", repository.url, repository.ref)
    commit = _git(repository, store, "rev-parse", "FETCH_HEAD^{commit}")
    _git(
        repository,
        store,
        "archive",
        "--format=tar",
        f"--output={tar}",
        commit,
        "--",
        *filter(None, [repository.path]),
    )
    return tar, commit


def _git(repository: Repository, store: Path, *arguments: str) -> str:
    protocols = "https:ssh:file" + ":http" * repository.url.startswith("http://")
    env = os.environ | {"GIT_ALLOW_PROTOCOL": protocols, "GIT_LITERAL_PATHSPECS": "1"}
    for name in ("GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"):
        env.pop(name, None)
    settings = (word for each in _SETTINGS for word in ("-c", each))
    try:
        done = subprocess.run(
            ["git", f"--git-dir={store}", *settings, *arguments],
            cwd=store.parent,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_BYTES, MAX_BYTES)),
        )
    except FileNotFoundError:
        raise HydrantError("git is not installed. Install it, or add the skill from an archive.") from None
    except subprocess.TimeoutExpired:
        raise HydrantError(f"{repository.shown} did not arrive within {_SECONDS} seconds.") from None
    if done.returncode:
        if any(each.is_file() and each.stat().st_size >= MAX_BYTES for each in store.parent.rglob("*")):
            raise HydrantError(f"{repository.shown} is larger than {MAX_BYTES:,} bytes.")
        said = " ".join(done.stderr.replace(repository.url, repository.shown).split())[:400]
        raise HydrantError(f"{repository.shown} could not be fetched. git says: {said}")
    return done.stdout.strip()
