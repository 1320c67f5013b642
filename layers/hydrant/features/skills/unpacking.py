"""Unpacks an archive from a stranger into an empty folder, and nowhere else."""

import bz2
import gzip
import lzma
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

from hydrant.domain.errors import HydrantError
from hydrant.sandbox.workspace.tree import is_plain

MAX_ENTRIES = 20_000
MAX_BYTES = 200_000_000
MAX_DEPTH = 32
_PIECE = 1 << 20
_LINK_BYTES = 4096
_TARS: dict[str, Callable[..., Any]] = {
    ".tar": open,
    **dict.fromkeys((".tar.gz", ".tgz"), gzip.open),
    ".tar.bz2": bz2.open,
    ".tar.xz": lzma.open,
}
SUFFIXES = (".zip", ".skill", *_TARS)
_TOO_LARGE = f"It holds more than {MAX_ENTRIES:,} entries or {MAX_BYTES:,} bytes."
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError)


class _Entry(NamedTuple):
    name: str
    kind: Literal["file", "folder", "link"]
    size: int
    open: Callable[[], IO[bytes] | None]
    target: str = ""


def suffix_of(name: str) -> str:
    return next((suffix for suffix in SUFFIXES if name.lower().endswith(suffix)), "")


def unpack(archive: Path, into: Path) -> None:
    """An archive within it stays a file."""
    try:
        if opener := _TARS.get(suffix_of(archive.name)):
            # `tarfile` reads a header of any length into memory, so the whole is bounded first.
            with opener(archive, "rb") as packed, tempfile.TemporaryFile() as plain:
                _copy(packed, plain, MAX_BYTES)
                plain.seek(0)
                with tarfile.open(fileobj=plain, mode="r:") as tar:
                    _write(_of_tar(tar), into)
        else:
            with zipfile.ZipFile(archive) as zipped:
                _write(_of_zip(zipped), into)
    except (*_DAMAGE, NotImplementedError, RecursionError) as error:
        reason = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise HydrantError(f"{archive.name} cannot be unpacked: {reason}.") from None


def _of_tar(tar: tarfile.TarFile) -> Iterator[_Entry]:
    for each in tar:
        if not (each.isfile() or each.isdir() or each.issym() or each.islnk()):
            raise HydrantError(f"{each.name[:200]!r} is neither a file, a folder nor a link.")
        # A hard link names its target from the top.
        up = "../" * _checked(each.name).count("/") if each.islnk() else ""
        target = f"{up}{each.linkname}" if each.issym() or each.islnk() else ""
        kind: Literal["file", "folder", "link"] = "link" if target else "folder" if each.isdir() else "file"
        yield _Entry(each.name, kind, each.size, partial(tar.extractfile, each), target)


def _of_zip(zipped: zipfile.ZipFile) -> Iterator[_Entry]:
    for each in zipped.infolist():
        # Of other methods, `zipfile` unpacks any amount at once.
        if each.flag_bits & 1 or each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise HydrantError(f"{each.filename[:200]!r} is encrypted, or compressed in an unusual way.")
        name, opened = each.filename.replace("\\", "/"), partial(zipped.open, each)
        if stat.S_ISLNK(each.external_attr >> 16):
            with opened() as file:
                yield _Entry(name, "link", 0, opened, file.read(_LINK_BYTES).decode())
        else:
            yield _Entry(name, "folder" if name.endswith("/") else "file", each.file_size, opened)


def _write(entries: Iterable[_Entry], into: Path) -> None:
    room, links = MAX_BYTES, []
    into.mkdir(exist_ok=True)
    for count, entry in enumerate(entries, 1):
        room -= max(entry.size, 0)
        if room < 0 or count > MAX_ENTRIES:
            raise HydrantError(_TOO_LARGE)
        path = into / _checked(entry.name)
        (path if entry.kind == "folder" else path.parent).mkdir(parents=True, exist_ok=True)
        if entry.kind == "link":
            links.append((entry.target, path))
        elif entry.kind == "file" and (source := entry.open()):
            with source, path.open("wb") as file:
                _copy(source, file, entry.size)
    # Last, and with every folder made, so that nothing is written through one. Reading checks their ends.
    for target, path in links:
        path.symlink_to(target)


def _checked(name: str) -> str:
    path = name.removeprefix("./").rstrip("/")
    if name not in (".", "./") and not (is_plain(f"top/{path}") and path.count("/") < MAX_DEPTH):
        raise HydrantError(f"{name[:200]!r} is not a path inside it, of at most {MAX_DEPTH} parts.")
    return path


def _copy(source: IO[bytes], to: IO[bytes], room: int) -> None:
    while piece := source.read(_PIECE):
        if (room := room - len(piece)) < 0:
            raise HydrantError(_TOO_LARGE)
        to.write(piece)
