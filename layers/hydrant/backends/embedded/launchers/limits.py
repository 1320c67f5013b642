"""Bounds a bubblewrap sandbox: as a whole through systemd where that can, and else process by process."""

import os
import re
import resource
import shutil
from functools import cache
from pathlib import Path

from hydrant.backends.embedded.launchers import processes
from hydrant.ports.sandboxes import Shape

GIGABYTE = 2**30
BUS = ("XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")
_CGROUPS = Path("/sys/fs/cgroup")


def bus() -> dict[str, str]:
    return {name: os.environ[name] for name in BUS if name in os.environ}


def scope(shape: Shape) -> list[str]:
    """What goes before bubblewrap. It becomes that program, and needs `bus` in its environment."""
    if not (program := _scopes()):
        return []
    bounds = [f"MemoryMax={int(shape.memory * GIGABYTE)}", "MemorySwapMax=0", f"TasksMax={shape.processes}"]
    bounds += [f"CPUQuota={round(shape.cpu * 100)}%"] if shape.cpu else []
    return [*program, *(f"--property={bound}" for bound in bounds), "--"]


def per_process(shape: Shape) -> list[str]:
    """What goes before the runner, inside the sandbox."""
    wanted = {"fsize": shape.disk * GIGABYTE, "core": 0}
    if not _scopes():
        # Not the address space, of which Chromium and Node reserve far more than they use.
        wanted["data"] = int(shape.memory * GIGABYTE)
        # Before Linux 5.14 the user's processes outside the sandbox would count too.
        if [*map(int, re.findall(r"\d+", os.uname().release)[:2])] >= [5, 14]:
            wanted["nproc"] = shape.processes
    return ["prlimit", *(f"--{name}={_within_own(name, most)}" for name, most in wanted.items()), "--"]


def _within_own(name: str, most: int) -> int:
    hard = resource.getrlimit(getattr(resource, f"RLIMIT_{name.upper()}"))[1]
    return most if hard == resource.RLIM_INFINITY else min(most, hard)


@cache
def _scopes() -> tuple[str, ...]:
    """systemd accepts a limit that it cannot enforce, so look at what a scope is really given."""
    program = shutil.which("systemd-run")
    if not program or not (_CGROUPS / "cgroup.controllers").exists():
        return ()
    plain = (program, *(("--user",) if os.geteuid() else ()), "--scope", "--quiet", "--collect")
    look = ("--property=MemoryMax=1G", "--property=TasksMax=64", "--", "cat", "/proc/self/cgroup")
    # Without this policy, newer versions end the whole sandbox when one process takes too much.
    for command in ((*plain, "--property=OOMPolicy=continue"), plain):
        if said := processes.ask([*command, *look], {"PATH": os.defpath} | bus()):
            given = (_CGROUPS / said.strip().rpartition("::/")[2]).parent / "cgroup.controllers"
            return command if given.exists() and {"memory", "pids"} <= {*given.read_text().split()} else ()
    return ()
