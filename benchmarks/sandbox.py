"""What the local sandbox adds to a command."""

import asyncio
import os
import secrets
import subprocess
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchmarks.agents import Agent, Hydrant
from benchmarks.report import Row, alternating, peak_megabytes
from hydrant.agent.context import Services, Wait
from hydrant.config.reader import Loaded
from hydrant.config.schema import Config
from hydrant.domain.inbox import Message
from hydrant.sandbox import lifecycle, running, unattended
from hydrant.wiring.local import Local

_SESSION = "main:named:warm"
_RUNNER_PEAK = "awk '/VmHWM/ {print $2}' /proc/$PPID/status"


def measure(ours: Hydrant, peer: Agent | None) -> Iterator[Row]:
    local = Local(ours.home, Loaded(Config(), {}))
    services = local.runtime.services
    with asyncio.Runner() as loop:

        def timed(job: running.Job, session: str = _SESSION) -> float:
            began = time.perf_counter()
            loop.run(run_job(services, session, job))
            return time.perf_counter() - began

        def cold() -> float:
            seconds = timed(nothing, session := f"main:named:{secrets.token_hex(4)}")
            loop.run(stop(services, session))
            return seconds

        def peaks() -> list[float]:
            runner = int(loop.run(run_job(services, _SESSION, running.Job(_RUNNER_PEAK, 60)))) * 1024 / 1e6
            return [runner, peak_megabytes(os.getpid())]

        nothing = running.Job("true", 60)
        try:
            yield Row(
                "Local sandbox, from nothing to a first result", "ms", alternating(15, [cold]), most=300
            )
            inside, outside = alternating(100, [partial(timed, nothing), _bare])
            yield Row("Warm command, time added to `bash -c true`", "ms", [inside - outside], most=20)
            cell = running.Job('exec python3 "$HYDRANT_PROGRAMS/kernel.py"', 60, process="python")
            cell = replace(cell, message='{"code": "1 + 1"}')
            yield Row("Warm `python` call", "ms", alternating(100, [partial(timed, cell)]), most=20)
            quiet = peaks()
            # Enough to fill the file of output, whose saving takes a few buffers.
            timed(running.Job("yes | head -c 50000000", 600))
            filled = peaks()
            seconds = timed(running.Job("yes | head -c 1000000000", 600))
            yield Row("1 GB of output, until the result", "ms", [seconds * 1000])
            for whose, first, middle, last in zip(("runner", "worker"), quiet, filled, peaks(), strict=True):
                about = f"… the {whose}'s peak memory, beyond that with"
                yield Row(f"{about} no output", "MB", [last - first], most=15)
                yield Row(f"{about} 50 MB", "MB", [last - middle], most=5)
        finally:
            loop.run(stop(services, _SESSION))
            loop.run(local.close())


async def run_job(services: Services, session: str, job: running.Job) -> str:
    """With the durable write that keeps a job from running twice, and the saving of the workspace."""
    request = Message(secrets.token_hex(8), "", "terminal")
    while isinstance(finished := await unattended.run(services, session, request, job), Wait):  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    if finished.code:
        raise RuntimeError(f"The command failed: {finished.output}")
    return finished.output


async def stop(services: Services, session: str) -> None:
    if sandbox := await lifecycle.find(services, session):
        await lifecycle.discard(services, sandbox)


def _bare() -> float:
    began = time.perf_counter()
    subprocess.run(["bash", "-c", "true"], check=True)
    return time.perf_counter() - began
