"""What indexing a large folder costs, and indexing it again. The folder is Python's standard library."""

import asyncio
import re
import shutil
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.agents import Agent, Hydrant
from benchmarks.report import Row
from hydrant.config.reader import read_config
from hydrant.features.knowledge import finding, shelves
from hydrant.retrieval.index import Index
from hydrant.wiring.local import Local
from tests.support.environment import clean_env

_QUERIES = ("parse an ISO date", "temporary directory cleanup", "quote a shell argument", "heap push and pop")


def _add(home: Path, folder: Path, what: str) -> Iterator[Row]:
    command = [sys.executable, "-m", "hydrant", "knowledge", "add", str(folder)]
    before, began = set((home / "blobs").rglob("*")), time.perf_counter()
    said = subprocess.run(
        command, env=clean_env() | {"HYDRANT_HOME": str(home)}, capture_output=True, check=True
    )
    yield Row(f"Documents, {what}", "ms", [1000 * (time.perf_counter() - began)])
    [written] = re.findall(rb"([\d,]+) passages? written", said.stdout)
    yield Row("… passages written", "", [int(written.replace(b",", b""))])
    new = (each for each in set((home / "blobs").rglob("*")) - before if each.is_file())
    yield Row("… new segments", "kB", [sum(each.stat().st_size for each in new) / 1000])


async def _search(home: Path) -> float:
    local, seconds = Local(home, read_config(home / "hydrant.yaml")), []
    services = local.runtime.services
    for query in _QUERIES * 5:
        began = time.perf_counter()
        await finding.find(services, await Index(services).look(shelves.of_owner("main").values()), query, 6)
        seconds.append(time.perf_counter() - began)
    await local.close()
    return 1000 * median(seconds)


def measure(ours: Hydrant, peer: Agent | None) -> Iterator[Row]:
    home, folder = ours.home, ours.home.with_name("library")
    left_out = shutil.ignore_patterns("site-packages", "__pycache__", "lib-dynload", "config-*")
    shutil.copytree(sysconfig.get_path("stdlib"), folder, ignore=left_out)
    files = [each for each in folder.rglob("*") if each.is_file()]
    megabytes = sum(each.stat().st_size for each in files) / 1e6
    yield from _add(home, folder, f"{len(files):,} files of {megabytes:.0f} MB, the first time")
    yield from _add(home, folder, "again with nothing changed")
    edited = folder / "argparse.py"
    edited.write_bytes(b"\n\n" + edited.read_bytes())
    yield from _add(home, folder, "after all lines of a long file have shifted")
    edited.write_bytes(edited.read_bytes().replace(b"def format_usage(", b"def render_usage("))
    yield from _add(home, folder, "after one line of it has changed")
    yield Row("Documents, a search with its citations", "ms", [asyncio.run(_search(home))])
