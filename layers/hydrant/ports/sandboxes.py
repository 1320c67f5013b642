"""Starts, reaches and stops the places where model-written code runs. Each holds one runner."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, Protocol

CALL_SECONDS = 10
BASE, FULL = "base", "full"  # the Dockerfile's targets
BARE = "bare"  # Python alone, which serves until they are built
USUAL_CPU = 0.5  # where processors are paid for


class Mount(NamedTuple):
    source: str  # a folder of the host, with its links resolved
    target: str  # outside /workspace, where a command could put a link in its place
    writable: bool = False
    covered: tuple[str, ...] = ()  # files and folders within it that cannot be seen, relative to it


class Shape(NamedTuple):
    """What cannot change while a sandbox runs."""

    cpu: float | None = None
    memory: float = 2  # gigabytes, as is the disk
    disk: int = 20
    processes: int = 1024
    image: str = BASE
    network: str = "internet"
    mounts: tuple[Mount, ...] = ()
    workspace: str = ""  # what names its workspace, if the root session does not


class Launch(NamedTuple):
    id: str  # 32 hex digits, never used for another sandbox
    root: str  # the root session, which owns the workspace
    secret: str
    idle_seconds: float  # the runner exits by itself after this long without work
    shape: Shape = Shape()


class Status(NamedTuple):
    # unknown: the service has no such sandbox, which is true of very new ones as well as old ones.
    phase: Literal["starting", "running", "gone", "unknown"]
    address: str = ""  # when running, though the runner may not listen yet
    reason: str = ""  # when gone


class CannotStart(Exception):
    """The message says why, and what a person can do about it."""


class Unreachable(Exception):
    """The runner gave no proper answer. Unless `sent`, it never saw the request."""

    def __init__(self, reason: str, *, sent: bool) -> None:
        super().__init__(reason)
        self.sent = sent


class Sandboxes(Protocol):
    @property
    def keeps_workspace(self) -> bool:
        """Whether a root session's next sandbox finds the files of its last."""

    @property
    def isolated(self) -> bool:
        """False where commands run on the host itself. The first look may take a moment."""

    async def start(self, launch: Launch) -> str:
        """Return the sandbox's handle. Starting an id again gives the same handle and starts nothing."""

    async def status(self, handle: str) -> Status: ...

    async def call(self, address: str, secret: str, request: str) -> str:
        """Make one call, within `CALL_SECONDS`, to a runner that first proves that it knows the secret.

        The answer is bounded in size. Nothing else about it can be trusted.
        """

    async def stop(self, handle: str) -> None:
        """Stopping what is gone is no error."""

    async def erase(self, root: str) -> None:
        """Remove the workspace of a root session whose sandbox is stopped. There may be none."""

    async def running(self) -> Mapping[str, str]:
        """The launch id of every sandbox that is starting or running, by handle."""

    async def maintain(self) -> None:
        """The launcher's own daily upkeep."""
