"""Finds the skills in a folder, an archive or a repository, and stores them for an agent."""

import contextlib
import os
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hydrant.agent.catalogue import Skill
from hydrant.domain.errors import HydrantError
from hydrant.domain.redaction import redact
from hydrant.features.skills import folders, repositories, stored, unpacking
from hydrant.features.skills.format import FILE_NAME
from hydrant.ports.backend import Backend
from hydrant.sandbox.workspace.tree import is_plain

_PASSED_OVER = (".git", ".venv", *folders.LEFT_OUT)
_SOURCE_CHARACTERS = 120  # every turn reads the list of stored skills


class Found(NamedTuple):
    skills: tuple[Skill, ...]
    faults: list[str]
    source: str


@contextlib.contextmanager
def opened(source: str, ref: str = "", path: str = "") -> Iterator[Found]:
    """The skills' files can be read until the block ends."""
    with tempfile.TemporaryDirectory(prefix="hydrant-skills-") as name:
        scratch, local = Path(name), Path(os.path.normpath(Path(source).absolute()))
        if repositories.is_url(source):
            if unpacking.suffix_of(source):
                raise HydrantError("Download the archive, and then add the file.")
            repository = repositories.named(source, ref, path)
            repository = repository._replace(path=(path := _inner(repository.path)))
            tar, commit = repositories.fetch(repository, scratch)
            root, shown = _unpacked(tar, scratch, repository.name), f"{repository.shown}#{commit[:12]}"
        elif ref:
            raise HydrantError("--ref is for a git URL. Write a repository on this machine as file:///PATH.")
        elif not source or not os.access(local, os.F_OK):
            raise HydrantError(f"There is no folder or archive at {source!r}, and it is no git URL.")
        elif local.is_dir() or folders.is_main(local.name):
            root = local if local.is_dir() else local.parent
            shown = str(root)
        elif local.is_file() and (suffix := unpacking.suffix_of(local.name)):
            root, shown = _unpacked(local, scratch, local.name[: -len(suffix)]), str(local)
        else:
            raise HydrantError(
                f"{local.name} is no {FILE_NAME} or archive ({', '.join(unpacking.SUFFIXES)})."
            )
        top, is_foreign = root / _inner(path), root.is_relative_to(scratch)
        if not os.access(top, os.F_OK) or (is_foreign and not top.resolve().is_relative_to(root.resolve())):
            raise HydrantError(f"{shown} has no folder {path!r}.")
        skills, faults = folders.load(_skill_folders(top, follow=not is_foreign), whole=True)
        if not skills and not faults:
            raise HydrantError(f"There is no {FILE_NAME} in {shown}.")
        lines = [f"{os.path.relpath(folder, root.parent)} is left out. {fault}" for folder, fault in faults]
        yield Found(skills, lines, redact(shown.encode(errors="replace").decode())[-_SOURCE_CHARACTERS:])


async def add(backend: Backend, agent: str, skill: Skill, source: str) -> tuple[stored.Version, bool]:
    """Its newest version, and whether that is new."""
    files = await skill.content.read()
    old = (await stored.read(backend.table, agent)).newest.get(skill.name)
    # One whose files were lost is stored again.
    with contextlib.suppress(HydrantError):
        if old and old.origin.source and await stored.files_of(backend.blobs, agent, old) == files:
            return old, False
    origin = stored.Origin(secrets.token_hex(6), "", source=source)
    return await stored.save(backend, agent, skill.name, files, origin), True


def _inner(path: str) -> str:
    if (path := path.removeprefix("./").rstrip("/")) and not is_plain(f"top/{path}"):
        raise HydrantError(f"{path[:200]!r} is not a folder inside the source. Write it as skills/pdf.")
    return path


def _unpacked(archive: Path, scratch: Path, name: str) -> Path:
    """In a folder of that name, which is the default of a skill at its top."""
    root = scratch / "files" / (name.strip(".")[:100] or "skill")
    root.parent.mkdir()
    unpacking.unpack(archive, root)
    return root


def _skill_folders(top: Path, *, follow: bool) -> list[str]:
    """Hidden ones last, as a repository often has a copy for each host, in .claude and the like."""
    found = []
    for count, (parent, inner, names) in enumerate(os.walk(top, followlinks=follow)):
        if count > unpacking.MAX_ENTRIES:
            raise HydrantError(f"{top} has more than {unpacking.MAX_ENTRIES:,} folders. Name a smaller one.")
        is_skill = any(map(folders.is_main, names))
        found += [parent] * is_skill
        is_last = is_skill or len(Path(parent).parts) - len(top.parts) >= unpacking.MAX_DEPTH
        inner[:] = [] if is_last else [name for name in inner if name not in _PASSED_OVER]
    return sorted(found, key=lambda each: ("/." in each.removeprefix(str(top)), each.count("/"), each))
