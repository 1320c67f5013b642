"""Processes that outlive Hydrant, each recorded in a folder so that any later Hydrant finds it again."""

import fcntl
import os
import selectors
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

from hydrant.ports.sandboxes import CannotStart

LINUX = sys.platform == "linux"
PATIENCE = 60


def ask(command: Sequence[str], env: Mapping[str, str] | None = None, seconds: float = 4) -> str | None:
    """A program's output, or None if it is missing, fails or hangs."""
    try:
        return subprocess.check_output(
            command,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=env or {"PATH": os.defpath},
            timeout=seconds,
        ).decode(errors="replace")
    except (OSError, subprocess.SubprocessError):
        return None


def detach(
    command: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    *,
    passed: Sequence[int] = (),
    source: IO[bytes] | int = subprocess.DEVNULL,
    out: IO[bytes] | int | None = None,
    cwd: Path = Path("/"),
) -> int:
    with (folder / "log").open("ab") as log:
        process = subprocess.Popen(
            command,
            stdin=source,
            stdout=log if out is None else out,
            stderr=log,
            pass_fds=passed,
            env=env,
            cwd=cwd,
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()
    return process.pid


def pipe(stack: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    source, sink = os.pipe()
    return stack.enter_context(os.fdopen(source, "rb", 0)), stack.enter_context(os.fdopen(sink, "wb", 0))


def await_word(ready: BinaryIO, other_end: BinaryIO, folder: Path, who: str) -> None:
    other_end.close()
    if not (readable(ready.fileno()) and ready.read(64)):
        raise failure(who, folder)


def failure(who: str, folder: Path) -> CannotStart:
    said = (folder / "log").read_text(errors="replace").strip()[-500:]
    return CannotStart(f"{who} failed: {said or 'it gave no reason'}")


def readable(descriptor: int) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(descriptor, selectors.EVENT_READ)
        return bool(selector.select(PATIENCE))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def record(folder: Path, pid: int) -> None:
    (folder / "process.new").write_text(f"{pid} {_birth(pid)}")
    (folder / "process.new").replace(folder / "process")


def living(folder: Path) -> int | None:
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        pid, birth = (folder / "process").read_text().split()
        if _birth(int(pid)) == birth:
            return int(pid)
    return None


def _birth(pid: int) -> str:
    """Tells a process from any later one with its pid. A process that has ended has none."""
    if not LINUX:
        said = ask(["ps", "-o", "state=", "-o", "lstart=", "-p", str(pid)], {"PATH": os.defpath, "TZ": "UTC"})
        state, *moment = (said or "Z").split()
        return "" if state.startswith("Z") else "-".join(moment)
    try:
        phase, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return ""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return "" if phase in (b"Z", b"X") else f"{boot}/{int(fields[18])}"
