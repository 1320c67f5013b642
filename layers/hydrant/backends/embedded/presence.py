"""Whether a server works on a data folder. The system drops its lock however it ends."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path


class Presence:
    def __init__(self, path: Path) -> None:
        self._path = path

    @contextlib.contextmanager
    def shown(self) -> Iterator[None]:
        with self._path.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            yield

    def __call__(self) -> bool:
        try:
            with self._path.open() as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False
