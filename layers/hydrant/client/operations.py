"""The API's operations, as methods."""

import math
import os
import secrets
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self
from urllib.parse import quote

from hydrant.client.bodies import (
    LONGEST_WAIT,
    Decided,
    Decision,
    Ended,
    NewMessage,
    Pending,
    Piece,
    Position,
    Question,
    Questions,
)
from hydrant.client.events import Page, PublicEvent, SentFile
from hydrant.client.schedules import Schedule, ScheduleRun, ScheduleRuns, Schedules
from hydrant.client.transport import Transport, decoded
from hydrant.domain.errors import HydrantError
from hydrant.domain.events import Choice
from hydrant.domain.jobs import Action, Order
from hydrant.domain.sessions import checked_name

if TYPE_CHECKING:
    import httpx2

# As base64, this fits the limit on a request's body.
MAX_UPLOAD_BYTES = 1_800_000


class Client:
    """Its methods block, and threads may share it. They raise `HydrantError`, mostly as `ApiError`."""

    def __init__(self, url: str | None = None, key: str | None = None) -> None:
        self._transport = Transport(
            url or os.environ.get("HYDRANT_URL", ""), (key or os.environ.get("HYDRANT_KEY", "")).strip()
        )
        self.url = self._transport.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def ask(self, session: str, message: str | NewMessage, *, timeout: float = math.inf) -> Ended:
        """Send and wait for the end, also through an approval, which somebody else must then decide."""
        outcome, deadline = self.send(session, message), time.monotonic() + timeout
        while isinstance(outcome, Pending):
            if (left := deadline - time.monotonic()) <= 0:
                raise HydrantError(f"The turn {outcome.turn} has not ended after {timeout:g} s. It goes on.")
            if outcome.approval:
                time.sleep(min(left, 1))
            outcome = self.wait(session, outcome.turn, timeout=left)
        return outcome

    def send(self, session: str, message: str | NewMessage, *, once: str = "") -> Ended | Pending:
        """Once this returns, the message is stored. The same `once` stores it only the first time."""
        body = NewMessage(message) if isinstance(message, str) else message
        if (size := sum(len(file.data) for file in body.files)) > MAX_UPLOAD_BYTES:
            raise HydrantError(f"The files have {size:,} bytes, and the API takes {MAX_UPLOAD_BYTES:,}.")
        return _outcome(self._transport.post(f"{_path(session)}/messages", body, once or _fresh()))

    def wait(self, session: str, turn: str, *, timeout: float = math.inf) -> Ended | Pending:
        """Until the turn ends, waits for an approval that this key may decide, or the time is up."""
        path, deadline = f"{_path(session)}/turns/{quote(turn, safe='')}", time.monotonic() + timeout
        while True:
            left = max(deadline - time.monotonic(), 0)
            outcome = _outcome(self._transport.get(path, wait=round(min(left, LONGEST_WAIT), 3)))
            if isinstance(outcome, Ended) or outcome.approval or left <= LONGEST_WAIT:
                return outcome

    def stop(self, session: str) -> None:
        self.send(session, "/stop")

    def cursor(self, session: str) -> int:
        """Where the session's events end for now."""
        return decoded(self._transport.get(_path(session)), Position).cursor

    def page(self, session: str, after: int = 0, *, wait: float = 0) -> Page:
        return decoded(self._transport.get(f"{_path(session)}/events", after=after, wait=wait), Page)

    def events(self, session: str, after: int = 0, *, follow: bool = False) -> Iterator[PublicEvent]:
        """With `follow`, it waits for more and never ends."""
        while (page := self.page(session, after, wait=LONGEST_WAIT * follow)).events or follow:
            yield from page.events
            after = page.cursor

    def approvals(self) -> list[Question]:
        return decoded(self._transport.get("/v1/approvals"), Questions).approvals

    def decide(self, approval: str, decision: Choice, reason: str = "") -> Decided:
        path = f"/v1/approvals/{quote(approval, safe='')}"
        return decoded(self._transport.post(path, Decision(decision, reason), _fresh()), Decided)

    def schedule(self, session: str, order: Order, *, once: str = "") -> Schedule:
        """The same `once` makes the job only the first time."""
        return decoded(self._transport.post(f"{_path(session)}/schedules", order, once or _fresh()), Schedule)

    def schedules(self, session: str = "", *, ended: bool = False) -> list[Schedule]:
        found: list[Schedule] = []
        while True:
            answer = self._transport.get("/v1/schedules", session=session, ended=ended, offset=len(found))
            page = decoded(answer, Schedules)
            found += page.schedules
            if len(found) >= page.total or not page.schedules:
                return found

    def get_schedule(self, job: str) -> Schedule:
        return decoded(self._transport.get(_job_path(job)), Schedule)

    def edit_schedule(self, job: str, order: Order) -> Schedule:
        return decoded(self._transport.post(_job_path(job), order, _fresh()), Schedule)

    def control_schedule(self, job: str, action: Action) -> Schedule:
        path = f"{_job_path(job)}/{quote(action, safe='')}"
        return decoded(self._transport.post(path, {}, _fresh()), Schedule)

    def schedule_runs(self, job: str, limit: int = 20) -> list[ScheduleRun]:
        return decoded(self._transport.get(f"{_job_path(job)}/runs", limit=limit), ScheduleRuns).runs

    def download(self, session: str, file: SentFile) -> bytes:
        path, data = f"{_path(session)}/files/{quote(file.id, safe='')}", bytearray()
        while True:
            piece = decoded(self._transport.get(path, offset=len(data)), Piece)
            data += piece.data
            if len(data) >= piece.size or not piece.data:
                return bytes(data)


def _path(session: str) -> str:
    return f"/v1/sessions/{checked_name(session, 'session')}"


def _job_path(job: str) -> str:
    return f"/v1/schedules/{checked_name(job, 'job')}"


def _fresh() -> str:
    return secrets.token_hex(16)


def _outcome(answer: "httpx2.Response") -> Ended | Pending:
    return decoded(answer, Pending) if answer.status_code == 202 else decoded(answer, Ended)
