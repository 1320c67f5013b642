"""A web site on the loopback. A route is an `Answer`, or a function from a `Seen` to one."""

import contextlib
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Answer:
    body: object = b""  # text, bytes, or pieces of bytes that are sent with no length
    type: str = "text/html; charset=utf-8"
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes


def moved(to, **headers):
    return Answer(status=302, headers={"location": to, **headers})


class WebSite:
    def __init__(self, routes=None, tls=None):
        self.routes, self.seen = dict(routes or {}), []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.site = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, url = self.server.site, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        site.seen.append(seen := Seen(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body))
        route = site.routes.get(url.path, Answer("No such page", "text/plain", 404))
        answer = route(seen) if callable(route) else route
        body = answer.body.encode() if isinstance(answer.body, str) else answer.body
        length = {"content-length": len(body)} if isinstance(body, bytes) else {}
        with contextlib.suppress(OSError):  # the client may leave
            self.send_response(answer.status)
            for name, value in {"content-type": answer.type, **length, **answer.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            for piece in [body] if length else body:
                self.wfile.write(piece)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass
