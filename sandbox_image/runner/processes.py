"""Long-lived processes, which take a line on standard input and answer with one on standard output."""

from __future__ import annotations

import os
import select
import signal
import threading
import time

from .environment import Environment
from .jobs import Child, Job
from .output import Mask

MAX_PROCESSES = 8
MAX_ANSWER_BYTES = 16_000_000
_GRACE_SECONDS = 3  # from the interrupt to the kill
_GLANCE_SECONDS = 0.05


class Processes:
    def __init__(self, around: Environment) -> None:
        self._around = around
        self._changed = threading.Condition()
        self._idle: dict[str, Child] = {}  # the least recently used first
        self._busy: set[str] = set()

    def serve(
        self, job: Job, name: str, command: str, secrets: dict[str, str], message: str, timeout: float
    ) -> None:
        deadline = time.monotonic() + timeout
        with self._changed:
            while name in self._busy and _wanted(job, deadline):
                self._changed.wait(_GLANCE_SECONDS)
            if not _wanted(job, deadline):
                return job.finish(1, {"output": "It was still busy with an earlier call."})
            self._busy.add(name)
            child = self._idle.pop(name, None)
            if not child and self._idle and len(self._idle) + len(self._busy) > MAX_PROCESSES:
                _end(self._idle.pop(next(iter(self._idle))))
        if child and child.process.poll() is not None:
            _end(child)
            child = None
        fresh, answer = not child, None
        try:
            child = child or Child(self._around, command, secrets, talks=True)
        except (OSError, ValueError) as error:
            job.could_not_start(error)
        else:
            answer = _exchange(job, child, message.encode() + b"\n", deadline)
            code = 0 if answer is not None else _end(child) or 1
            job.answer = Mask(secrets.values()).feed(answer or b"", True) if secrets else answer or b""
            printed = child.output.take(more=answer is not None)
            job.finish(code, {**printed, "fresh": fresh, "size": len(job.answer)})
        finally:
            with self._changed:
                self._busy.remove(name)
                if child and answer is not None:
                    self._idle[name] = child
                self._changed.notify_all()
        return None


def _wanted(job: Job, deadline: float) -> bool:
    if job.ending == "exited" and time.monotonic() >= deadline:
        job.kill("timed_out")
    return job.ending == "exited"


def _exchange(job: Job, child: Child, message: bytes, deadline: float) -> bytes | None:
    """None if it died, said too much, or did not answer soon after an interrupt."""
    assert child.process.stdin and child.process.stdout
    sink, source = child.process.stdin.fileno(), child.process.stdout.fileno()
    os.set_blocking(sink, False)
    poll, answer, give_up = select.poll(), bytearray(), float("inf")
    poll.register(sink, select.POLLOUT)
    poll.register(source, select.POLLIN)
    while len(answer) <= MAX_ANSWER_BYTES and time.monotonic() < give_up:
        if give_up == float("inf") and not _wanted(job, deadline):
            child.signal(signal.SIGINT)
            give_up = time.monotonic() + _GRACE_SECONDS
        ready = dict(poll.poll(_GLANCE_SECONDS * 1000))
        if sink in ready:
            try:
                message = message[os.write(sink, message) :]
            except BrokenPipeError:
                message = b""
            if not message:
                poll.unregister(sink)
        if source in ready:
            data, ended, _ = os.read(source, 1 << 16).partition(b"\n")
            answer += data
            if ended and len(answer) <= MAX_ANSWER_BYTES:
                return bytes(answer)
            if not data:
                poll.unregister(source)  # it is on its way out, and has an exit code to give
                give_up = min(give_up, time.monotonic() + _GRACE_SECONDS)
        elif child.process.poll() is not None and not poll.poll(0):
            break
    return None


def _end(child: Child) -> int:
    child.signal(signal.SIGKILL)
    for pipe in (child.process.stdin, child.process.stdout):
        assert pipe
        pipe.close()
    return child.wait()
