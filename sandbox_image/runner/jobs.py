"""One command, from its start to its result."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time

from .environment import Environment, unplanted
from .output import Mask, Output
from .threads import in_background

MAX_WAIT = 8
UNCLAIMED_SECONDS = 900  # how long a result that nobody has fetched counts as work in hand


class Child:
    """A shell in a process group of its own. Raises `OSError` or `ValueError` if it cannot start."""

    def __init__(self, around: Environment, command: str, secrets: dict[str, str], talks: bool) -> None:
        # One with secrets has a home of its own, which ends with it.
        self._home = tempfile.mkdtemp(prefix="home-") if secrets else ""
        source, sink = os.pipe()
        self.output = Output(source, Mask(secrets.values()) if secrets else None)
        try:
            self.process = subprocess.Popen(
                [shutil.which("bash", path=unplanted()["PATH"]) or "/bin/sh", "-c", "--", command],
                env=around.private(secrets, self._home) if secrets else around.usual(command),
                stdin=subprocess.PIPE if talks else subprocess.DEVNULL,
                stdout=subprocess.PIPE if talks else sink,
                stderr=sink,
                bufsize=0,
                start_new_session=True,
            )
        except (OSError, ValueError):
            self._clear_home()
            raise
        finally:
            os.close(sink)

    def signal(self, number: int) -> None:
        # macOS answers with EPERM for a group that holds only the dead.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)

    def wait(self) -> int:
        code = self.process.wait()
        if self._home:  # what it left in the background has the secrets too
            self.signal(signal.SIGKILL)
        self._clear_home()
        return code if code >= 0 else 128 - code

    def _clear_home(self) -> None:
        if self._home:
            shutil.rmtree(self._home, ignore_errors=True)


class Job:
    def __init__(self) -> None:
        self.done = threading.Event()
        self.result: dict[str, object] = {"state": "running"}
        self.busy_until = float("inf")
        self.ending = "exited"
        self.answer = b""  # of a long-lived process
        self._child: Child | None = None

    def start(self, around: Environment, command: str, secrets: dict[str, str], timeout: float) -> None:
        try:
            self._child = Child(around, command, secrets, talks=False)
        except (OSError, ValueError) as error:
            self.could_not_start(error)
        else:
            in_background(self._watch, self._child, timeout)

    def kill(self, ending: str) -> None:
        """A job for a long-lived process has no child. It watches `ending`."""
        child = self._child
        if not self.done.is_set() and (not child or child.process.returncode is None):
            self.ending = ending
            if child:
                child.signal(signal.SIGKILL)

    def could_not_start(self, error: Exception) -> None:
        self.finish(126, {"output": f"The command could not be started: {error}"})

    def finish(self, code: int, fields: dict[str, object]) -> None:
        self.result = {"state": self.ending, "code": code, **fields}
        self.busy_until = time.monotonic() + UNCLAIMED_SECONDS
        self.done.set()
        self._child = None

    def report(self, wait: float) -> dict[str, object]:
        if self.done.wait(min(wait, MAX_WAIT)):
            self.busy_until = time.monotonic()
            return self.result
        return {"state": "running"}

    def peek(self) -> dict[str, object]:
        """With what it has printed so far. A result still counts as not fetched."""
        child = self._child
        return {"state": "running", **child.output.so_far()} if child else self.result

    def _watch(self, child: Child, timeout: float) -> None:
        timer = threading.Timer(timeout, self.kill, ["timed_out"])
        timer.start()
        code = child.wait()
        timer.cancel()
        self.finish(code, child.output.take())
