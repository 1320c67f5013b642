"""Gives every test's sandbox the full image's Python packages, and pytest, Ruff and mypy.

`make tools` installs them in an environment of their own. A `bwrap` that comes first on the tests' PATH shows
it read-only at /opt/packages and makes its `python3` the sandbox's, so nothing of it is in the workspace.
"""

import os
from pathlib import Path

from tests.support.environment import ROOT

PACKAGES = ROOT / ".tools" / "sandbox"
PYTHON = PACKAGES / "bin" / "python3"


def install():
    folder = str(Path(__file__).with_name("sandbox_bin"))
    if PYTHON.exists() and folder not in os.environ["PATH"].split(os.pathsep):
        os.environ["PATH"] = os.pathsep.join([folder, os.environ["PATH"]])
