"""Keeps one MCP server running on stdio, and puts orders to it. Needs only Python 3.9 or newer.

It reads a line `{"launch": …, "seconds": …, "order": …}` and answers with a line. Order and answer are those
of hydrant/ports/mcp.py. A launch that holds secrets comes in HYDRANT_MCP instead.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from typing import IO, Any

_CURRENT = "2026-07-28"
_HANDSHAKES = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_CLIENT = {"name": "Hydrant", "version": "1"}
_ABLE: dict[str, Any] = {"elicitation": {"form": {}}}
_META = {
    "io.modelcontextprotocol/protocolVersion": _CURRENT,
    "io.modelcontextprotocol/clientInfo": _CLIENT,
    "io.modelcontextprotocol/clientCapabilities": _ABLE,
}
_START_SECONDS = 150  # npx and uvx download the server first
_PROBE_SECONDS = 5
_MAX_LINE = 12_000_000
_LOG_BYTES = 8000
_MAX_PAGES = 100
_MAX_ROUNDS = 10
_NO_SUCH_METHOD = -32601
_UNSUPPORTED_VERSION = -32022


class Refused(Exception):
    def __init__(self, error: Any) -> None:
        error = error if isinstance(error, dict) else {}
        super().__init__(f"{error.get('message')} {json.dumps(error['data']) if error.get('data') else ''}")
        self.code = error.get("code")


class Fault(Exception):
    """The server is of no more use."""


class Late(Fault):
    pass


class Server:
    def __init__(self, launch: dict[str, Any]) -> None:
        try:
            self._process = subprocess.Popen(
                launch["argv"],
                env={**os.environ, **launch["env"]},
                cwd=os.path.expanduser(launch["cwd"]) or None,  # noqa: PTH111
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        except (OSError, ValueError) as error:
            raise Fault(f"it could not be started ({type(error).__name__}: {error})") from None
        self._lines: queue.Queue[dict[str, Any] | str] = queue.Queue(100)
        self._ids = itertools.count(1)
        self.protocol = ""
        self.capabilities: list[str] = []
        self.answers: list[dict[str, Any]] = []
        self.question: dict[str, Any] | None = None
        threading.Thread(target=self._listen, args=(self._process.stdout,), daemon=True).start()
        self.log = b""
        self._logging = threading.Thread(target=self._keep_log, args=(self._process.stderr,), daemon=True)
        self._logging.start()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        """Its input is closed too, which ends a server that a launcher such as npx has started."""
        with contextlib.suppress(OSError):
            assert self._process.stdin
            self._process.stdin.close()
        self._process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._process.kill()
        self._logging.join(1)

    def greet(self, probing: bool) -> None:
        until, found = time.monotonic() + _START_SECONDS, {}
        if probing:
            with contextlib.suppress(Refused, Late):
                found = self._request("server/discover", {"_meta": _META}, time.monotonic() + _PROBE_SECONDS)
        if _CURRENT not in (found.get("supportedVersions") or ()):
            hello = {"protocolVersion": _HANDSHAKES[0], "capabilities": _ABLE, "clientInfo": _CLIENT}
            try:
                found = self._request("initialize", hello, until)
            except Refused as refusal:  # it was slow to start, and knows only the current protocol
                if refusal.code not in (_UNSUPPORTED_VERSION, _NO_SUCH_METHOD):
                    raise
                found = self._request("server/discover", {"_meta": _META}, until)
            else:
                if found.get("protocolVersion") not in _HANDSHAKES:
                    raise Fault("it speaks no protocol version that Hydrant knows")
                self._send(method="notifications/initialized")
        self.protocol = found.get("protocolVersion") or _CURRENT
        self.capabilities = list(found.get("capabilities") or ())

    def tools(self, until: float) -> list[Any]:
        found: list[Any] = []
        params: dict[str, Any] = {}
        for _ in range(_MAX_PAGES if "tools" in self.capabilities else 0):
            page = self.ask("tools/list", params, until)
            found += page.get("tools") or ()
            if not page.get("nextCursor") or page["nextCursor"] == params.get("cursor"):
                break
            params = {"cursor": page["nextCursor"]}
        return found

    def ask(self, method: str, params: dict[str, Any], until: float) -> dict[str, Any]:
        """A server that needs input has not acted yet, and expects the request again."""
        params = {**params, "_meta": _META} if self.protocol == _CURRENT else params
        more: dict[str, Any] = {}
        for _ in range(_MAX_ROUNDS):
            result = self._request(method, {**params, **more}, until)
            if result.get("resultType") != "input_required":
                return result
            asked = result.get("inputRequests") or {}
            replies = {key: self._reply_to(each) for key, each in asked.items()}
            if self.question or None in replies.values():
                break
            more = {"inputResponses": replies or None, "requestState": result.get("requestState")}
            more = {key: value for key, value in more.items() if value is not None}
            time.sleep(0 if replies else 0.2)
        raise Refused({"message": "It needs input that it did not get."})

    def _reply_to(self, request: dict[str, Any]) -> dict[str, Any] | None:
        if request.get("method") == "ping":
            return {}
        if request.get("method") != "elicitation/create":
            return None
        if self.answers:
            return {"action": "accept", "content": self.answers.pop(0)}
        self.question = self.question or request.get("params")
        return {"action": "cancel"}

    def _request(self, method: str, params: dict[str, Any], until: float) -> dict[str, Any]:
        self._send(id=(number := next(self._ids)), method=method, params=params)
        while True:
            try:
                message = self._lines.get(timeout=max(until - time.monotonic(), 0))
            except queue.Empty:
                raise Late("it did not answer in time") from None
            if isinstance(message, str):
                raise Fault(message)
            if "method" in message:
                reply = self._reply_to(message)
                error = {"code": _NO_SUCH_METHOD, "message": "Method not found"}
                self._send(id=message["id"], **({"error": error} if reply is None else {"result": reply}))
            elif message["id"] == number:
                if not isinstance(result := message.get("result"), dict):
                    raise Refused(message.get("error"))
                return result

    def _send(self, **fields: Any) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # its end shows in what it writes
            self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **fields}).encode() + b"\n")
            self._process.stdin.flush()

    def _keep_log(self, stream: IO[bytes]) -> None:
        """Only its end. The runner saves long output in the workspace, and servers log their keys."""
        while piece := os.read(stream.fileno(), _LOG_BYTES):
            self.log = (self.log + piece)[-_LOG_BYTES:]

    def _listen(self, stream: IO[bytes]) -> None:
        while line := stream.readline(_MAX_LINE):
            if len(line) == _MAX_LINE:
                return self._lines.put(f"its answer is larger than {_MAX_LINE:,} bytes")
            # Many servers also log here.
            with contextlib.suppress(ValueError, RecursionError):
                if isinstance(message := json.loads(line), dict) and "id" in message:
                    self._lines.put(message)
        return self._lines.put("it has ended")


def fingerprint(tool: dict[str, Any]) -> str:
    parts = [tool.get(key) for key in ("name", "title", "description", "inputSchema", "annotations")]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


class Bridge:
    def __init__(self) -> None:
        self._secret_launch = json.loads(os.environ.pop("HYDRANT_MCP", "null"))
        self._server: Server | None = None

    def answer(self, line: dict[str, Any]) -> dict[str, Any]:
        order, answer = line["order"], dict[str, Any]()
        if self._server and not (order.get("method") and self._server.is_alive):
            self._stop()
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            self._carry_out(self._server or self._start(line["launch"]), order, line["seconds"], answer)
        except Refused as refusal:
            answer["refusal"] = str(refusal).strip()
        except (Fault, KeyboardInterrupt) as fault:
            answer["fault"] = str(fault) or "it was interrupted"
        except (TypeError, AttributeError):
            answer["fault"] = "its answer makes no sense"
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        if server := self._server:
            answer["question"] = server.question
            if "fault" in answer or not server.protocol:
                self._stop()
                sys.stderr.buffer.write(server.log)
                sys.stderr.buffer.flush()
        return answer

    def _start(self, launch: dict[str, Any]) -> Server:
        self._server = Server(self._secret_launch or launch)
        try:
            self._server.greet(probing=True)
        except Late:
            raise
        except Fault:  # some older servers end at a request that they do not know
            self._stop()
            self._server = Server(self._secret_launch or launch)
            self._server.greet(probing=False)
        return self._server

    def _stop(self) -> None:
        if self._server:
            self._server.stop()
        self._server = None

    def _carry_out(self, server: Server, order: dict[str, Any], seconds: int, answer: dict[str, Any]) -> None:
        until, method, expect = time.monotonic() + seconds, order.get("method"), order.get("expect")
        server.answers, server.question = order.get("answers", []), None
        answer.update(protocol=server.protocol, capabilities=server.capabilities)
        if expect or not method:
            answer["tools"] = server.tools(until)
        offered = (fingerprint(each) for each in answer.get("tools", ()) if isinstance(each, dict))
        if method and (not expect or expect in offered):
            answer["sent"] = True
            answer["result"] = server.ask(method, order.get("params", {}), until)


def main() -> None:
    bridge = Bridge()
    for line in sys.stdin:
        answer = json.dumps(bridge.answer(json.loads(line)), ensure_ascii=False)
        sys.stdout.buffer.write(answer.encode(errors="replace") + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
