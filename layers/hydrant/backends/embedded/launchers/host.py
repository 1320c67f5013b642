"""No sandbox at all: the same runner, as the user, with nothing of Hydrant's environment but its PATH."""

import asyncio
import json
import os
import re
import signal
import socket
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from hydrant.backends.embedded.launchers import processes
from hydrant.backends.runner_link import Streams
from hydrant.backends.runner_source import runner_source
from hydrant.ports.sandboxes import FULL, CannotStart, Launch, Offer, Shape

_REMEDY = (
    "For a sandbox, start Docker or Podman. On Linux, `sudo apt install bubblewrap slirp4netns` is enough "
    "where unprivileged user namespaces are allowed."
)


class Host:
    def works(self) -> bool:
        return True

    def prepare(self, shape: Shape) -> Offer:
        if shape.network == "none":
            raise CannotStart(f"`network: none` takes a sandbox, and this machine has none. {_REMEDY}")
        return Offer(FULL, f"Commands run directly on this machine, with your rights. {_REMEDY}")

    def start(self, launch: Launch, folder: Path, workspace: Path) -> int:
        workspace = workspace.resolve()
        (folder / "runner.pyz").write_bytes(runner_source())
        places = {"/workspace": str(workspace), **{bind.target: bind.source for bind in launch.shape.mounts}}
        (folder / "places").write_text(json.dumps({name: _plain(path) for name, path in places.items()}))
        with ExitStack() as stack:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=128))
            (folder / "port").write_text(str(listener.getsockname()[1]))
            settings = {"secret": launch.secret, "idle": launch.idle_seconds, "fd": listener.fileno()}
            programs = [str(workspace / ".local/bin"), *os.get_exec_path(), str(Path(sys.executable).parent)]
            env = {
                "HOME": str(workspace),
                "LANG": "C.UTF-8" if processes.LINUX else "en_US.UTF-8",
                "PATH": os.pathsep.join(programs),
                "HYDRANT_RUNNER": json.dumps(settings),
            }
            ready, ready_end = processes.pipe(stack)
            command = [sys.executable, "-I", "-S", str(folder / "runner.pyz")]
            pid = processes.detach(
                command, folder, env, passed=[listener.fileno()], out=ready_end, cwd=workspace
            )
            processes.await_word(ready, ready_end, folder, "The runner")
            return pid

    async def connect(self, folder: Path) -> Streams:
        if not processes.living(folder):
            raise ConnectionRefusedError("its process has ended")
        return await asyncio.open_connection("127.0.0.1", int((folder / "port").read_text()))

    def stop(self, folder: Path) -> None:
        """Each job leads a process group of its own."""
        if pid := processes.living(folder):
            listed = processes.ask(["ps", "-A", "-o", "ppid=", "-o", "pid="]) or ""
            for group in (pid, *map(int, re.findall(rf"(?m)^\s*{pid}\s+(\d+)", listed))):
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(group, signal.SIGKILL)
            patience = time.monotonic() + processes.PATIENCE
            while processes.living(folder) and time.monotonic() < patience:
                time.sleep(0.01)


def with_real_paths(request: str, folder: Path) -> str:
    """The model knows /workspace and the mounts by names that do not exist here."""
    call, places = json.loads(request), json.loads((folder / "places").read_text())
    names = "|".join(map(re.escape, places))
    for field in call.keys() & {"command", "message"}:
        if isinstance(call[field], str):
            call[field] = re.sub(rf"(?<![\w.~}})-])({names})(?![\w.-])", lambda m: places[m[1]], call[field])
    return json.dumps(call)


def _plain(path: str) -> str:
    """A name that means the same inside any quotes, and outside them."""
    if re.fullmatch(r"[\w./-]+", path, re.ASCII):
        return path
    link = Path(tempfile.mkdtemp(prefix="hydrant-", dir="/tmp"), "folder")
    link.symlink_to(path)
    return str(link)
