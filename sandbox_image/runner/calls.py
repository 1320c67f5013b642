"""What a caller can ask for."""

from __future__ import annotations

import base64
import hmac
import json
import threading
import time
from collections import deque
from typing import Any

from .environment import Environment
from .jobs import MAX_WAIT, Job
from .processes import Processes
from .sync import SYNC_OPS, Sync
from .threads import in_background

KEPT_OUTPUTS = 500
KEPT_ANSWER_BYTES = 64_000_000
PIECE_BYTES = 250_000


class Runner:
    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()
        self._lock = threading.Lock()
        self._jobs: dict[str, Job] = {}  # never forgets an id, so that no call runs twice
        self._recent: deque[Job] = deque()
        self._sync = Sync()
        self._started = time.monotonic()
        self._retired = False
        self._around = Environment()
        self._processes = Processes(self._around)

    def sign(self, *parts: bytes) -> bytes:
        return hmac.new(self._secret, b"\n".join(parts), "sha256").hexdigest().encode()

    def answer(self, body: bytes) -> dict[str, object]:
        call = json.loads(body)
        if call["op"] == "run":
            return self.run(call)
        if call["op"] == "peek":
            return self._jobs[call["id"]].peek()
        if call["op"] == "piece":
            return self.piece(call["id"], int(call["at"]))
        if call["op"] == "cancel":
            return self.cancel(call["id"])
        if call["op"] == "retire":
            return self.retire(float(call["idle"]))
        if call["op"] == "ping":
            return {"state": "ready"}
        if call["op"] in SYNC_OPS:
            return self._sync.answer(call)
        raise ValueError("unknown op")

    def run(self, call: dict[str, Any]) -> dict[str, object]:
        """Start the job unless this call was seen before, and wait a while for its result."""
        name, command, secrets = call["id"], call["command"], dict(call.get("secrets", {}))
        timeout, wait = float(call["timeout"]), float(call["wait"])
        process, message = call.get("process"), call.get("message", "")
        with self._lock:
            if name not in self._jobs:
                if self._retired:
                    return {"state": "retired"}
                job, self._sync.turn = self._add(name), call.get("turn", "")
                if process:
                    in_background(self._processes.serve, job, process, command, secrets, message, timeout)
                else:
                    job.start(self._around, command, secrets, timeout)
        report = self._jobs[name].report(wait)
        return {**self.piece(name, 0), **report} if report.get("size") else report

    def piece(self, name: str, at: int) -> dict[str, object]:
        """Of a long-lived process's answer."""
        data = self._jobs[name].answer[at : at + PIECE_BYTES]
        return {"state": "ready", "data": base64.b64encode(data).decode()}

    def cancel(self, name: str) -> dict[str, object]:
        with self._lock:
            if name not in self._jobs:  # the call itself may still be on its way
                job = self._add(name)
                job.kill("cancelled")
                job.finish(0, {"output": ""})
        self._jobs[name].kill("cancelled")
        return self._jobs[name].report(MAX_WAIT)

    def retire(self, after: float) -> dict[str, object]:
        """If idle for that long, take no new command from now on, so that stopping cuts none short."""
        with self._lock:
            idle = self._idle()
            self._retired = self._retired or idle >= after
            if self._retired:
                self._sync.retire()
            return {"state": "retired"} if self._retired else {"state": "ready", "idle": max(idle, 0)}

    def is_forgotten(self, after: float) -> bool:
        """One that a caller has retired stays as long as any other, since its files are yet to be saved."""
        with self._lock:
            idle = self._idle()
        return idle >= after and self.retire(after)["state"] == "retired"

    def _idle(self) -> float:
        jobs = (job.busy_until for job in self._jobs.values())
        return time.monotonic() - max(self._started, self._sync.busy_until, *jobs)

    def _add(self, name: str) -> Job:
        job = self._jobs[name] = Job()
        self._recent.append(job)
        if len(self._recent) > KEPT_OUTPUTS:
            oldest = self._recent.popleft()
            oldest.result["output"], oldest.answer = "[The output is no longer kept.]", b""
        held = 0
        for each in reversed(self._recent):
            held += len(each.answer)
            if held > KEPT_ANSWER_BYTES:
                each.answer = b""
        return job
