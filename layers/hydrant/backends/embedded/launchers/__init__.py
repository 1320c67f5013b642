"""The ways to start a sandbox on this machine. Each starts one process, which lasts as long as its runner."""

from pathlib import Path
from typing import Protocol

from hydrant.backends.runner_link import Streams
from hydrant.ports.sandboxes import Launch, Offer, Shape


class Launcher(Protocol):
    """`folder` is the sandbox's own, which it cannot see. All but `connect` may block."""

    def works(self) -> bool: ...

    def prepare(self, shape: Shape) -> Offer: ...

    def start(self, launch: Launch, folder: Path, workspace: Path) -> int:
        """Return the pid, once the runner is ready."""

    async def connect(self, folder: Path) -> Streams: ...

    def stop(self, folder: Path) -> None: ...
