"""Samples, and the table that they go into."""

import os
import platform
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

HEADER = "| Measure | Hydrant | Beside it | Ratio | Target |\n|---|--:|--:|--:|---|"


@dataclass(frozen=True)
class Row:
    measure: str
    unit: str
    values: Sequence[float]  # Hydrant's, then that of whatever ran beside it
    beside: str = "nanobot"
    most: float | None = None  # the target, in the row's unit
    most_ratio: float | None = None

    def __str__(self) -> str:
        ours, *theirs = self.values
        other = ratio = target = ""
        if theirs:
            other = f"{self.beside}: {self._amount(theirs[0])}"
            ratio = f"{ours / theirs[0]:.2f}" if theirs[0] else ""
            if self.most_ratio:
                target = _verdict(ours / theirs[0], self.most_ratio)
        if self.most:
            target = _verdict(ours, self.most)
        return f"| {self.measure} | {self._amount(ours)} | {other} | {ratio} | {target} |"

    def _amount(self, value: float) -> str:
        decimals = 1 if self.unit == "ms" and value < 100 else 0
        return f"{value:,.{decimals}f} {self.unit}".strip()


def _verdict(value: float, most: float) -> str:
    return f"{most:,}: {'met' if value <= most else '**missed**'}"


def alternating(runs: int, timers: Sequence[Callable[[], float]]) -> list[float]:
    """Each timer's median, in milliseconds. One round goes first uncounted, and leaves the bytecode."""
    rounds = [[timer() for timer in timers] for _ in range(runs + 1)]
    return [1000 * median(seconds) for seconds in zip(*rounds[1:], strict=True)]


def peak_megabytes(pid: int) -> float:
    """Not `ru_maxrss`, which a process inherits from the one that started it."""
    [kibibytes] = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def machine() -> str:
    processors = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return (
        f"{os.cpu_count()} cores of {next(iter(processors), platform.machine())}, "
        f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Python {platform.python_version()}, "
        f"load average {os.getloadavg()[0]:.1f} at the start."
    )
