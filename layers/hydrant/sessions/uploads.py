"""The files that people sent to a session, kept for its workspace. Their keys are the only list of them."""

import posixpath
import re
import unicodedata
from itertools import count

from hydrant.domain.sessions import folder_of
from hydrant.ports.blobs import Blobs

FOLDER = "/workspace/uploads"

_KEY = re.compile(r".*/\d{12}-([^/]+)")


async def listed(blobs: Blobs, session: str) -> dict[str, str]:
    """Each file's name in the workspace by its key, oldest first."""
    keys = sorted(await blobs.under(_folder(session)))
    return {key: found[1] for key in keys if (found := _KEY.fullmatch(key))}


async def store(
    blobs: Blobs, session: str, place: tuple[int, int], name: str, data: bytes
) -> tuple[str, str]:
    """Return the key and a name of its own. The same `place`, a seq and a count, gives the same again."""
    start = f"{_folder(session)}/{place[0]:09}{place[1]:03}-"
    taken = {each for key, each in (await listed(blobs, session)).items() if not key.startswith(start)}
    stem, extension = posixpath.splitext(name.replace("\\", "/").rpartition("/")[2])
    stem, extension = _plain(stem)[:80] or "file", _plain(extension)[:12]
    names = (f"{stem}{f'-{n}' if n > 1 else ''}.{extension}".rstrip(".") for n in count(1))
    name = next(each for each in names if each not in taken)
    await blobs.put(start + name, data)
    return start + name, name


def _plain(text: str) -> str:
    """Needs no quoting in a shell, and can pass neither for an option nor for a hidden file."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^\w.-]+|\.{2,}", "_", letters).strip("._-")


def _folder(session: str) -> str:
    return f"{folder_of(session)}/uploads"
