"""Sandboxes as bubblewrap processes. They outlive the Hydrant process that starts them.

Each has a folder under `sandboxes/`, which it cannot see, with its socket, its log and its handle. The runner
is handed the socket already open, so nothing inside can change where the path leads.
"""

import asyncio
import fcntl
import json
import logging
import os
import select
import shutil
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from hydrant.backends.embedded import bubblewrap
from hydrant.backends.runner_link import Streams, exchange
from hydrant.backends.runner_source import runner_source
from hydrant.domain.errors import BackendError
from hydrant.domain.sessions import derived_id
from hydrant.ports.sandboxes import CannotStart, Launch, Status

log = logging.getLogger(__name__)

_PATIENCE = 30
_KEEP_FOLDER_SECONDS = 86_400  # while its folder exists, an id cannot be started a second time
_NS_GET_USERNS = 0xB701


class LocalSandboxes:
    """A sandbox's handle and its address are both its launch id."""

    keeps_workspace = True
    isolated = True

    def __init__(self, home: Path, private: Sequence[Path] = ()) -> None:
        self._home = home.absolute()
        self._folders = self._home / "sandboxes"
        self._private = private

    async def start(self, launch: Launch) -> str:
        try:
            await asyncio.to_thread(self._start_once, launch)
        except OSError as error:
            raise CannotStart(str(error)) from None
        return launch.id

    async def status(self, handle: str) -> Status:
        if _living(self._folders / handle):
            return Status("running", address=handle)
        return Status("gone", reason="its process has ended")

    async def call(self, address: str, secret: str, request: str) -> str:
        return await exchange(partial(_connect, self._folders / address), secret, request)

    async def stop(self, handle: str) -> None:
        await asyncio.to_thread(_kill, self._folders / handle)

    async def erase(self, root: str) -> None:
        if (workspace := self._workspace(root)).exists():
            await asyncio.to_thread(_remove, workspace)

    async def running(self) -> dict[str, str]:
        return {folder.name: folder.name for folder in self._folders.glob("*") if _living(folder)}

    async def maintain(self) -> None:
        for folder in self._folders.glob("*"):
            with suppress(FileNotFoundError):  # another process sweeps too
                if not _living(folder) and folder.stat().st_mtime < time.time() - _KEEP_FOLDER_SECONDS:
                    shutil.rmtree(folder)

    def _workspace(self, root: str) -> Path:
        return self._home / "workspaces" / derived_id(root)

    def _start_once(self, launch: Launch) -> None:
        program = bubblewrap.find_bubblewrap()
        folder = self._folders / launch.id
        workspace = self._workspace(launch.root)
        for path in (self._home, folder.parent, folder, workspace.parent, workspace):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "process").exists():
                private = [self._home, Path("~").expanduser(), *self._private]
                pid = _launch(program, launch, folder, workspace, private)
                (folder / "process.new").write_text(f"{pid} {_birth(pid)}")
                (folder / "process.new").replace(folder / "process")


def _launch(program: str, launch: Launch, folder: Path, workspace: Path, private: Sequence[Path]) -> int:
    """Return the pid of the sandbox's first process, once the runner is ready."""
    slirp = bubblewrap.find_slirp() if launch.shape.network != "host" else None
    if not slirp:
        log.warning("Without a usable slirp4netns, sandboxes can reach this machine's loopback services.")
    with ExitStack() as stack:
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        (folder / "socket").unlink(missing_ok=True)
        with _socket_path(folder) as path:
            listener.bind(path)
        listener.listen(128)
        files = {}
        for name, content in bubblewrap.given_files(runner_source(), bool(slirp)).items():
            files[name] = os.memfd_create("given")
            stack.callback(os.close, files[name])
            os.pwrite(files[name], content, 0)
        (info, info_end), (ready, ready_end), (alive, alive_end) = _pipe(stack), _pipe(stack), _pipe(stack)
        arguments = bubblewrap.sandbox_arguments(workspace, private, files, bool(slirp))
        settings = {"secret": launch.secret, "idle": launch.idle_seconds, "fd": listener.fileno()}
        _detach(
            [program, "--info-fd", str(info_end.fileno()), *arguments],
            folder,
            [listener.fileno(), info_end.fileno(), alive_end.fileno(), *files.values()],
            bubblewrap.ENVIRONMENT | {"HYDRANT_RUNNER": json.dumps(settings)},
            ready_end,
        )
        info_end.close()
        _await_word(ready, ready_end, folder, "bubblewrap, which needs unprivileged user namespaces,")
        pid = int(json.load(info)["child-pid"])
        if slirp:
            try:
                _attach_network(slirp, pid, folder, alive)
            except (OSError, CannotStart):
                os.kill(pid, signal.SIGKILL)
                raise
        return pid


def _attach_network(slirp: str, pid: int, folder: Path, alive: BinaryIO) -> None:
    with ExitStack() as stack:
        network = stack.enter_context(Path(f"/proc/{pid}/ns/net").open("rb")).fileno()
        # The runner is in a nested user namespace, which has no say over the network.
        owner = fcntl.ioctl(network, _NS_GET_USERNS)
        stack.callback(os.close, owner)
        ready, ready_end = _pipe(stack)
        passed = (network, owner, ready_end.fileno(), alive.fileno())
        _detach([slirp, *bubblewrap.slirp_arguments(*passed)], folder, passed, {})
        _await_word(ready, ready_end, folder, "slirp4netns")


def _pipe(stack: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    source, sink = os.pipe()
    return stack.enter_context(os.fdopen(source, "rb", 0)), stack.enter_context(os.fdopen(sink, "wb", 0))


def _detach(
    command: list[str], folder: Path, passed: Sequence[int], env: dict[str, str], out: BinaryIO | None = None
) -> None:
    with (folder / "log").open("ab") as errors:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=out or subprocess.DEVNULL,
            stderr=errors,
            pass_fds=passed,
            env=env,
            cwd="/",
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()


def _await_word(ready: BinaryIO, other_end: BinaryIO, folder: Path, who: str) -> None:
    other_end.close()
    if not (_readable(ready.fileno()) and ready.read(64)):
        said = (folder / "log").read_text(errors="replace").strip()[-500:]
        raise CannotStart(f"{who} failed: {said or 'it gave no reason'}")


def _readable(descriptor: int) -> bool:
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    return bool(poll.poll(_PATIENCE * 1000))


@contextmanager
def _socket_path(folder: Path) -> Iterator[str]:
    """A short name for the socket, whose real path may be past the limit of 107 bytes."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{descriptor}/socket"
    finally:
        os.close(descriptor)


async def _connect(folder: Path) -> Streams:
    with _socket_path(folder) as path:
        return await asyncio.open_unix_connection(path)


def _birth(pid: int) -> str:
    """Tells a process from any later one with its pid. A process that has ended has none."""
    state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    if state in (b"Z", b"X"):
        raise ProcessLookupError("the sandbox ended at once")
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{int(fields[18])}"


def _living(folder: Path) -> int | None:
    with suppress(FileNotFoundError, NotADirectoryError, ProcessLookupError, ValueError):
        pid, birth = (folder / "process").read_text().split()
        if _birth(int(pid)) == birth:
            return int(pid)
    return None


def _kill(folder: Path) -> None:
    """Ending a sandbox's first process ends all the others."""
    if pid := _living(folder):
        with suppress(ProcessLookupError), ExitStack() as stack:
            process = os.pidfd_open(pid)
            stack.callback(os.close, process)
            if _living(folder):  # the descriptor holds on to one process, so it is now sure to be ours
                signal.pidfd_send_signal(process, signal.SIGKILL)
                _readable(process)


def _remove(workspace: Path) -> None:
    """A command may have left folders without rights, or nested deeper than `shutil` can follow."""
    for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
        subprocess.run([*command, "--", workspace], env={"PATH": os.defpath}, capture_output=True)
    if workspace.exists():
        raise BackendError(f"The workspace {workspace} could not be removed.")
