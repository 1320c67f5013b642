"""What a bubblewrap sandbox may use. Each attempt is small and ends by itself, with or without the limit."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from hydrant.backends.embedded import bubblewrap
from hydrant.backends.embedded.launchers import limits
from hydrant.ports.sandboxes import Shape
from tests.support.sandboxes import new_launch, started

NOBODY = 65534
CHILDREN = """
import subprocess
children = []
try:
    while len(children) < 100:
        children.append(subprocess.Popen(["sleep", "20"]))
finally:
    print(len(children))
"""


async def test_memory_files_in_memory_and_file_sizes_are_bounded(local):
    sandbox = await started(local, new_launch(memory=0.5, disk=1))
    take = "python3 -c 'taken = b\"x\" * ({} << 20)'"
    assert (await sandbox.run(take.format(20)))["code"] == 0
    assert (await sandbox.run(take.format(600)))["code"] != 0
    assert (await sandbox.output("df -m --output=size /tmp /dev/shm")).split()[1:] == ["256", "128"]
    assert (await sandbox.run("truncate --size 2G sparse"))["code"] != 0
    assert (await sandbox.run("touch /dev/file"))["code"] != 0


def test_the_number_of_processes_is_bounded(monkeypatch):
    """As a plain user with the system's Python, since Linux exempts root from this limit."""
    monkeypatch.setattr(limits, "_scopes", tuple)
    monkeypatch.setattr(sys, "base_prefix", "/usr")
    monkeypatch.setenv("PATH", os.defpath)
    shape = Shape(processes=64)
    with tempfile.TemporaryDirectory() as workspace:
        Path(workspace).chmod(0o755)
        arguments = bubblewrap.sandbox_arguments(Path(workspace), [], {}, shape)
        command = ["bwrap", *arguments, "--", *limits.per_process(shape), "/usr/bin/python3", "-c", CHILDREN]
        user = NOBODY if os.geteuid() == 0 else None
        done = subprocess.run(command, user=user, group=user, capture_output=True, text=True, timeout=60)
    assert 50 < int(done.stdout) < 64 and "Resource temporarily unavailable" in done.stderr


@pytest.mark.parametrize(("controllers", "bounded"), [("cpu memory pids", True), ("pids", False)])
def test_a_systemd_scope_is_used_only_if_it_can_enforce(tmp_path, monkeypatch, controllers, bounded):
    (tmp_path / "app.slice").mkdir()
    for folder in (tmp_path, tmp_path / "app.slice"):
        (folder / "cgroup.controllers").write_text(controllers)
    (tmp_path / "systemd-run").write_text("#!/bin/sh\necho 0::/app.slice/run-1.scope\n")
    (tmp_path / "systemd-run").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "_scopes", limits._scopes.__wrapped__)
    shape = Shape(cpu=2, memory=1)
    asked = {f"--property={bound}" for bound in (f"MemoryMax={2**30}", "TasksMax=1024", "CPUQuota=200%")}
    assert (asked <= set(limits.scope(shape))) == bounded
    assert (f"--data={2**30}" in limits.per_process(shape)) != bounded


async def test_a_program_outside_the_system_is_shown_without_its_neighbours(local, tmp_path, monkeypatch):
    (own := tmp_path / "bin").mkdir()
    for name in ("zig", "private"):
        (own / name).write_text(f"#!/bin/sh\necho {name}\n")
        (own / name).chmod(0o755)
    (own / "uvx").symlink_to(own / "private")
    monkeypatch.setenv("PATH", f"{own}:{os.environ['PATH']}")
    assert await (await started(local)).output(f"/run/hydrant/bin/zig; ls {own}") == "zig\nzig\n"


async def test_node_git_and_chromium_work_within_the_usual_limits(local):
    sandbox = await started(local, new_launch(network="none"))
    browser = (
        "chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync "
        "--disable-background-networking --disable-component-update --user-data-dir=/tmp/profile "
        "--dump-dom 'data:text/html,<script>document.write(6*9)</script>' 2>/dev/null"
    )
    output = await sandbox.output(f"node -p 6*7; git init -q . && git status -sb; {browser}")
    assert output.startswith("42\n## No commits yet") and "<body>54" in output
