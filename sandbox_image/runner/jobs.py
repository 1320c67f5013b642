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
from pathlib import Path

from .output import Mask, Output
from .threads import in_background

MAX_WAIT = 8
UNCLAIMED_SECONDS = 900  # how long a result that nobody has fetched counts as work in hand


def unplanted() -> dict[str, str]:
    """The environment, less whatever leads into the workspace, where any earlier command could write."""
    workspace = Path.cwd()
    env = {name: value for name, value in os.environ.items() if not Path(value).is_relative_to(workspace)}
    folders = [each for each in os.get_exec_path() if not (workspace / each).is_relative_to(workspace)]
    return {**env, "PATH": ":".join(folders)}


class Job:
    def __init__(self) -> None:
        self.done = threading.Event()
        self.result: dict[str, object] = {"state": "running"}
        self.busy_until = float("inf")
        self._process: subprocess.Popen[bytes] | None = None
        self._ending = "exited"
        self._home = ""  # a command with secrets has one of its own, which ends with it

    def start(self, command: str, secrets: dict[str, str], timeout: float) -> None:
        source, sink = os.pipe()
        output = Output(source, Mask(secrets.values()) if secrets else None)
        try:
            plain = unplanted()
            if secrets:
                self._home = tempfile.mkdtemp(prefix="home-")
            self._process = subprocess.Popen(
                [shutil.which("bash", path=plain["PATH"]) or "/bin/sh", "-c", "--", command],
                env={**plain, **secrets, "HOME": self._home, "TMPDIR": self._home} if secrets else None,
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self.finish("exited", 126, f"The command could not be started: {error}")
        else:
            in_background(self._watch, self._process, output, timeout)
        finally:
            os.close(sink)

    def kill(self, ending: str) -> None:
        if self._process and self._process.returncode is None:
            self._ending = ending
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def finish(self, state: str, code: int = 0, output: str = "") -> None:
        if self._home:
            shutil.rmtree(self._home, ignore_errors=True)
        self.result = {"state": state, "code": code, "output": output}
        self.busy_until = time.monotonic() + UNCLAIMED_SECONDS
        self.done.set()

    def report(self, wait: float) -> dict[str, object]:
        if self.done.wait(min(wait, MAX_WAIT)):
            self.busy_until = time.monotonic()
            return self.result
        return {"state": "running"}

    def _watch(self, process: subprocess.Popen[bytes], output: Output, timeout: float) -> None:
        timer = threading.Timer(timeout, self.kill, ["timed_out"])
        timer.start()
        code = process.wait()
        timer.cancel()
        if self._home:  # what it left in the background has the secrets too
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        self.finish(self._ending, code if code >= 0 else 128 - code, output.text())
