"""Files into and out of the workspace."""

from __future__ import annotations

import base64
import os
import stat
import threading
from pathlib import Path


class Files:
    """Files come and go in pieces. An empty file in `.uploads` stands for each upload that has arrived."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._arrived = Path(".uploads")

    def lacking(self, ids: list[str]) -> dict[str, object]:
        return {"ids": [each for each in ids if not (self._arrived / each).exists()]}

    def put(self, id: str, name: str, at: int, data: str, last: bool) -> dict[str, object]:
        """Sub-agents may send the same upload at once, so a piece can come twice."""
        mark, draft = self._arrived / id, self._arrived / f"{id}.part"
        with self._lock:
            if not mark.exists():
                self._arrived.mkdir(exist_ok=True)
                if not at:
                    draft.touch()
                with draft.open("r+b") as file:
                    file.seek(at)
                    file.write(base64.b64decode(data))
                if last:
                    Path("uploads").mkdir(exist_ok=True)
                    draft.replace(Path("uploads", name))
                    mark.touch()
        return {}

    def get(self, path: str, at: int, most: int) -> dict[str, object]:
        whole = Path.cwd() / path
        # A link could lead out of the workspace, or to a denied path.
        if os.path.realpath(whole) != str(whole):
            raise OSError(0, "It is behind a symbolic link")
        if not stat.S_ISREG(whole.stat().st_mode):
            raise OSError(0, "It is not a regular file")
        with whole.open("rb") as file:
            file.seek(at)
            data, now = base64.b64encode(file.read(most)).decode(), os.fstat(file.fileno())
        return {"data": data, "size": now.st_size, "changed": now.st_mtime_ns}
