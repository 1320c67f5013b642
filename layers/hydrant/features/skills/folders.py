"""Skills on disk: the bundled ones, and the owner's beside the configuration file."""

import asyncio
import logging
import math
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import hydrant
from hydrant.agent.catalogue import Skill
from hydrant.domain.errors import HydrantError
from hydrant.features.skills.format import FILE_NAME, MAX_BYTES, parse

log = logging.getLogger(__name__)

BUNDLED = Path(hydrant.__file__).parent / "skills"
MAX_FILES = 200
MAX_SKILL_BYTES = 10_000_000
_KEEP_SECONDS = 5
_LEFT_OUT = ("__pycache__", "node_modules")


@dataclass(frozen=True)
class OnDisk:
    main: Path  # its SKILL.md, in whatever case it is spelt

    async def read(self) -> dict[str, bytes]:
        return await asyncio.to_thread(self.files)

    def files(self) -> dict[str, bytes]:
        folder, room, files = self.main.parent, MAX_SKILL_BYTES, dict[str, bytes]()
        for path in _walk(folder):
            name = FILE_NAME if path == self.main else path.relative_to(folder).as_posix()
            files[name] = _read(path, folder, room)
            room -= len(files[name])
            if room < 0 or len(files) > MAX_FILES:
                raise HydrantError(f"It has more than {MAX_FILES} files or {MAX_SKILL_BYTES:,} bytes.")
        if FILE_NAME not in files:
            raise HydrantError(f"Its {FILE_NAME} is gone.")
        return files


class Folder:
    """A source for the catalogue. It is read at the first turn, and the owner's again every few seconds."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._skills: tuple[Skill, ...] = ()
        self._faults: list[str] = []
        self._stale_at = -math.inf

    def __call__(self) -> tuple[Skill, ...]:
        if time.monotonic() >= self._stale_at:
            self._stale_at = math.inf if self._path == BUNDLED else time.monotonic() + _KEEP_SECONDS
            skills, faults = scan(self._path)
            for fault in faults:
                if fault not in self._faults:
                    log.warning("%s", fault)
            self._faults = faults
            if skills != self._skills:
                self._skills = skills
        return self._skills


def owners_folder(config_file: Path | None, home: Path) -> Path:
    return (config_file.absolute().parent if config_file else home) / "skills"


def scan(root: Path, *, whole: bool = False) -> tuple[tuple[Skill, ...], list[str]]:
    """The skills that load, and a line for each that does not. `whole` tries their other files too."""
    skills: dict[str, Skill] = {}
    faults = []
    try:
        folders = sorted(path for path in root.iterdir() if _counts(path.name) and path.is_dir())
    except (FileNotFoundError, NotADirectoryError):
        folders = []
    except OSError as error:
        return (), [f"{root} cannot be read: {error.strerror}."]
    for folder in folders:
        try:
            content = OnDisk(_main_file(folder))
            name, description, *_ = parse(_read(content.main, folder, MAX_BYTES), folder.name)
            if name in skills:
                raise HydrantError(f"Another one is named {name} too.")
            if whole:
                content.files()
            skills[name] = Skill(name, description, content, bundled=root == BUNDLED)
        except HydrantError as error:
            faults.append(f"The skill in {folder} is left out. {error}")
    return tuple(skills.values()), faults


def _main_file(folder: Path) -> Path:
    if not (found := sorted(folder.glob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"))):
        raise HydrantError(f"It has no {FILE_NAME}.")
    return found[0]


def _counts(name: str) -> bool:
    return not name.startswith(".") and name not in _LEFT_OUT


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(filter(_counts, folders))
        yield from (Path(parent, name) for name in sorted(names) if _counts(name))


def _read(path: Path, folder: Path, limit: int) -> bytes:
    """At most one byte more than the limit."""
    try:
        # The owner's folder lies beside the keys, and its files go into sandboxes.
        if not path.is_file() or (path.is_symlink() and folder.resolve() not in path.resolve().parents):
            raise HydrantError(f"{path.name} is neither a file nor a link to one of the skill's own.")
        with path.open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise HydrantError(f"{path.name} cannot be read: {error.strerror}.") from None
