"""The instructions as they were shipped.

A wheel, and so the Lambda layer, has a second copy in its metadata. In a checkout, the last commit counts.
"""

import base64
import hashlib
import os
import subprocess
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import NamedTuple

import hydrant
from hydrant.domain.errors import HydrantError

# Within the package. Each is also named under `extra-metadata` in pyproject.toml.
_FOLDERS = ("agent/prompts", "features/guarded/prompts", "skills")
_SET_ASIDE = ".edited"


class Change(NamedTuple):
    name: str
    path: Path
    shipped: bytes | None
    now: bytes | None


def changes() -> tuple[str, list[Change]]:
    """Also says what counts as shipped here."""
    package = Path(hydrant.__file__).parent
    if copies := sorted(package.parent.glob("hydrant-*.dist-info/extra_metadata")):
        source, originals = "the installed package", _of_wheel(copies[-1])
    else:
        source, originals = "the last commit", _of_checkout(package)
    present = {name: text for folder in _FOLDERS for name, text in _texts(package, folder).items()}
    names = sorted(
        name for name in originals.keys() | present.keys() if originals.get(name) != present.get(name)
    )
    return source, [Change(name, package / name, originals.get(name), present.get(name)) for name in names]


def restore(change: Change) -> str:
    """What was there is kept, as evidence and in case it was wanted."""
    aside = change.path.with_name(change.path.name + _SET_ASIDE)
    try:
        if change.now is not None:
            change.path.replace(aside)
        if change.shipped is not None:
            change.path.parent.mkdir(parents=True, exist_ok=True)
            change.path.write_bytes(change.shipped)
    except OSError as error:
        raise HydrantError(
            f"{change.name} cannot be restored here ({error.strerror}). Install or deploy Hydrant again."
        ) from None
    done = "removed" if change.shipped is None else "restored"
    return f"{change.name} is {done}." + ("" if change.now is None else f" What was there is in {aside}.")


def _texts(root: Path, folder: str) -> dict[str, bytes]:
    paths = {path.relative_to(root).as_posix(): path for path in (root / folder).rglob("*")}
    return {name: path.read_bytes() for name, path in paths.items() if _counts(name) and path.is_file()}


def _counts(name: str) -> bool:
    """A skill's scripts are instructions as much as its text is."""
    return not name.endswith((_SET_ASIDE, ".pyc")) and "/." not in name


def _of_wheel(copies: Path) -> dict[str, bytes]:
    originals = {name: text for folder in _FOLDERS for name, text in _texts(copies, folder).items()}
    # The layer has no RECORD, and cannot be written to.
    recorded = {str(file): file.hash for file in PathDistribution(copies.parent).files or ()}
    for name, text in originals.items():
        if wanted := recorded.get(f"hydrant/{name}"):
            digest = base64.urlsafe_b64encode(hashlib.new(wanted.mode, text).digest()).decode().rstrip("=")
            if digest != wanted.value:
                raise HydrantError(f"The shipped copy of {name} was changed too. Install Hydrant again.")
    return originals


def _of_checkout(package: Path) -> dict[str, bytes]:
    def git(*arguments: str) -> bytes:
        return subprocess.run(["git", *arguments], cwd=package, capture_output=True, check=True).stdout

    try:
        names = os.fsdecode(git("ls-tree", "-r", "-z", "--name-only", "HEAD", "--", *_FOLDERS)).split("\0")
        originals = {name: git("show", f"HEAD:./{name}") for name in names if name and _counts(name)}
    except (OSError, subprocess.CalledProcessError):
        originals = {}
    if not originals:
        raise HydrantError(
            "This Hydrant is neither installed from a wheel nor in git, so nothing says what was shipped."
        )
    return originals
