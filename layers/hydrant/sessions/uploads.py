"""The files that people sent to a session, as they came."""

import posixpath
import re
import unicodedata

from hydrant.domain.sessions import folder_of
from hydrant.ports.blobs import Blobs


async def store(
    blobs: Blobs, session: str, place: tuple[int, int], name: str, data: bytes
) -> tuple[str, str]:
    """Return the key and a plain name. The same `place`, a seq and a count, gives the same again."""
    stem, extension = posixpath.splitext(name.replace("\\", "/").rpartition("/")[2])
    name = f"{_plain(stem)[:80] or 'file'}.{_plain(extension)[:12]}".rstrip(".")
    await blobs.put(key := f"{folder_of(session)}/uploads/{place[0]:09}{place[1]:03}-{name}", data)
    return key, name


def _plain(text: str) -> str:
    """Needs no quoting in a shell, and can pass neither for an option nor for a hidden file."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^\w.-]+|\.{2,}", "_", letters).strip("._-")
