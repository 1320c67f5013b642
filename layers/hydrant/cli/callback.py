"""Catches the browser as it comes back from a sign-in."""

import contextlib
import queue
import threading
from collections.abc import Callable, Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from hydrant.domain.errors import HydrantError

USUAL_PORT = 1455
_WAIT_MINUTES = 10

Answer = dict[str, str]


class Callback(ThreadingHTTPServer):
    """It has threads since browsers open spare connections and leave them idle."""

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.answers: queue.SimpleQueue[Answer] = queue.SimpleQueue()
        self.answer_in: Callable[[str], Answer | None] = lambda _: None

    def wait(self, answer_in: Callable[[str], Answer | None]) -> Answer:
        self.answer_in = answer_in
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        try:
            return self.answers.get(timeout=_WAIT_MINUTES * 60)
        except queue.Empty:
            advice = "If it is on another machine, add --paste."
            raise HydrantError(f"No browser came back within {_WAIT_MINUTES} minutes. {advice}") from None
        finally:
            self.shutdown()

    def handle_error(self, request: object, client_address: object) -> None:
        """A visitor that hangs up is no news."""


@contextlib.contextmanager
def listening() -> Iterator[Callback]:
    try:
        callback = Callback(USUAL_PORT)
    except OSError:
        callback = Callback(0)
    with callback:
        yield callback


class _Handler(BaseHTTPRequestHandler):
    server: Callback

    def do_GET(self) -> None:
        # A stray visit must not end the attempt.
        if (answer := self.server.answer_in(self.path)) is None:
            return self.send_error(HTTPStatus.NOT_FOUND, "Hydrant is not waiting for this")
        try:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "text/plain")
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(b"You can close this tab and go back to the terminal.")
        finally:
            self.server.answers.put(answer)

    def log_message(self, format: str, *args: object) -> None:
        """The address holds the code."""
