"""Takes connections, and lets only signed calls through."""

from __future__ import annotations

import contextlib
import ctypes
import hmac
import json
import os
import signal
import socket
import sys
from http.server import BaseHTTPRequestHandler

from .calls import Runner
from .threads import in_background

MAX_REQUEST_BYTES = 1_000_000
PR_SET_DUMPABLE = 4


class Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = 30
    wbufsize = -1  # an answer leaves in one piece, so TCP does not hold back its second half
    runner: Runner
    challenge = b""

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or len(length) > 9 or int(length) > MAX_REQUEST_BYTES:
            return self.send_error(413)
        body = self.rfile.read(int(length))
        challenge, self.challenge = self.challenge, b""
        if self.path == "/hello":
            self.challenge = os.urandom(16).hex().encode()
            return self._send(self.runner.sign(b"runner", body) + b" " + self.challenge)
        signature = self.headers.get("Signature", "").encode()
        if not challenge or not hmac.compare_digest(signature, self.runner.sign(b"caller", challenge, body)):
            return self.send_error(401)
        try:
            answer = self.runner.answer(body)
        except (KeyError, TypeError, ValueError):
            return self.send_error(400)
        return self._send(json.dumps(answer).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _send(self, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def converse(peer: socket.socket) -> None:
    with peer, contextlib.suppress(OSError):
        Connection(peer, ("", 0), None)  # type: ignore[arg-type]


def stay_as_init() -> None:
    """Process 1 must reap orphans, and gets no signal that it does not handle. Only its child returns."""
    child = os.fork()
    if child:
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
        while os.wait()[0] != child:
            pass
        os._exit(0)


def main() -> None:
    settings = json.loads(os.environ.pop("HYDRANT_RUNNER"))
    # Closes this process's memory, first environment and descriptors to the commands that it runs.
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    if os.getpid() == 1:
        stay_as_init()
    if "fd" in settings:
        listener = socket.socket(fileno=settings["fd"])
    else:
        listener = socket.create_server(("", settings["port"]), backlog=128)
    listener.settimeout(1)
    runner = Connection.runner = Runner(settings["secret"])
    print("ready", flush=True)
    while True:
        try:
            in_background(converse, listener.accept()[0])
        except socket.timeout:
            if runner.is_forgotten(settings["idle"]):
                return
