"""What a command finds around it."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
import threading
import zipfile
from pathlib import Path

_VENV = """
import pathlib, sys
top, python = pathlib.Path(sys.argv[1]), pathlib.Path(sys.executable).resolve()
(top / "bin").mkdir(parents=True, exist_ok=True)
for name in ("python", "python3"):
    (top / "bin" / name).unlink(missing_ok=True)
    (top / "bin" / name).symlink_to(python)
site = top / "lib" / ("python%d.%d" % sys.version_info[:2]) / "site-packages"
site.mkdir(parents=True, exist_ok=True)
(site / "system.pth").write_text("".join(each + "\\n" for each in sys.path if each.endswith("-packages")))
(top / "pyvenv.cfg").write_text("home = %s\\ninclude-system-site-packages = true\\n" % python.parent)
"""


def unplanted() -> dict[str, str]:
    """The environment, less whatever leads into the workspace, where any earlier command could write."""
    workspace = Path.cwd()
    env = {name: value for name, value in os.environ.items() if not Path(value).is_relative_to(workspace)}
    folders = [each for each in os.get_exec_path() if not (workspace / each).is_relative_to(workspace)]
    return {**env, "PATH": ":".join(folders)}


class Environment:
    def __init__(self) -> None:
        # Read before any command has run, which might change the archive.
        with zipfile.ZipFile(Path(__file__).parents[1]) as archive:
            names = [name for name in archive.namelist() if name.startswith("programs/")]
            self._programs = {Path(name).name: archive.read(name) for name in names}
        self._lock = threading.Lock()
        self._shared: tempfile.TemporaryDirectory[str] | None = None

    def usual(self, command: str) -> dict[str, str]:
        with self._lock:
            # A command may have cleared /tmp.
            if not self._shared or not all(Path(self._shared.name, name).exists() for name in self._programs):
                self._shared = tempfile.TemporaryDirectory(prefix="programs-")
                self._unpack(Path(self._shared.name))
            env = {**os.environ, "HYDRANT_PROGRAMS": self._shared.name}
            if Path.home().resolve() != Path.cwd():
                return env
            packages = Path.home() / ".local"
            if re.search(r"\buv\s+pip\b", command) and not (packages / "bin" / "python").exists():
                _make_venv(packages)
        return {"NPM_CONFIG_PREFIX": str(packages), "PIP_NO_CACHE_DIR": "1", **env}

    def private(self, secrets: dict[str, str], folder: str) -> dict[str, str]:
        """For a command with secrets, which must run nothing that an earlier one could have changed."""
        home, programs = Path(folder, "home"), Path(folder, "programs")
        home.mkdir()
        programs.mkdir()
        self._unpack(programs)
        places = {"HOME": str(home), "TMPDIR": str(home), "HYDRANT_PROGRAMS": str(programs)}
        return {**unplanted(), **secrets, **places}

    def _unpack(self, folder: Path) -> None:
        for name, source in self._programs.items():
            (folder / name).write_bytes(source)


def _make_venv(packages: Path) -> None:
    """uv installs only into a virtual environment. This one shares its folders with `pip install --user`."""
    if python := shutil.which("python3", path=unplanted()["PATH"]):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):  # uv then says what it lacks
            subprocess.run([python, "-I", "-c", _VENV, packages], capture_output=True, timeout=5)
