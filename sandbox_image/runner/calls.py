"""What a caller can ask for."""

from __future__ import annotations

import hmac
import json
import threading
import time
from collections import deque

from .files import Files
from .jobs import MAX_WAIT, Job

KEPT_OUTPUTS = 500


class Runner:
    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()
        self._lock = threading.Lock()
        self._jobs: dict[str, Job] = {}  # never forgets an id, so that no call runs twice
        self._recent: deque[Job] = deque()
        self._files = Files()
        self._used = time.monotonic()  # when it started, or last moved a file
        self._retired = False

    def sign(self, *parts: bytes) -> bytes:
        return hmac.new(self._secret, b"\n".join(parts), "sha256").hexdigest().encode()

    def answer(self, body: bytes) -> dict[str, object]:
        call = json.loads(body)
        if call["op"] == "run":
            secrets = dict(call.get("secrets", {}))
            return self.run(call["id"], call["command"], secrets, float(call["timeout"]), float(call["wait"]))
        if call["op"] == "cancel":
            return self.cancel(call["id"])
        if call["op"] == "retire":
            return self.retire(float(call["idle"]))
        if call["op"] == "ping":
            return {"state": "ready"}
        if call["op"] in ("lacking", "put", "get"):
            self._used = time.monotonic()
            try:
                return {"state": "ready", **getattr(self._files, call.pop("op"))(**call)}
            except OSError as error:
                return {"state": "failed", "output": error.strerror or ""}
        raise ValueError("unknown op")

    def run(
        self, name: str, command: str, secrets: dict[str, str], timeout: float, wait: float
    ) -> dict[str, object]:
        """Start the command unless this call was seen before, and wait a while for its result."""
        with self._lock:
            if name not in self._jobs:
                if self._retired:
                    return {"state": "retired"}
                self._add(name).start(command, secrets, timeout)
        return self._jobs[name].report(wait)

    def cancel(self, name: str) -> dict[str, object]:
        with self._lock:
            if name not in self._jobs:  # the call itself may still be on its way
                self._add(name).finish("cancelled")
        self._jobs[name].kill("cancelled")
        return self._jobs[name].report(MAX_WAIT)

    def retire(self, after: float) -> dict[str, object]:
        """If idle for that long, take no new command from now on, so that stopping cuts none short."""
        with self._lock:
            idle = time.monotonic() - max([self._used, *(job.busy_until for job in self._jobs.values())])
            self._retired = self._retired or idle >= after
            return {"state": "retired"} if self._retired else {"state": "ready", "idle": max(idle, 0)}

    def _add(self, name: str) -> Job:
        job = self._jobs[name] = Job()
        self._recent.append(job)
        if len(self._recent) > KEPT_OUTPUTS:
            self._recent.popleft().result["output"] = "[The output is no longer kept.]"
        return job
