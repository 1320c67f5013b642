"""The API's operations. Their docstrings and types are its OpenAPI description."""

import asyncio
import secrets
import time
from functools import partial
from typing import Annotated, Any, Literal, TypedDict
from urllib.parse import quote

from msgspec import Meta, Struct
from msgspec.structs import replace

from hydrant.channels.api import approvals, schedules
from hydrant.channels.api.callers import Caller, identify
from hydrant.channels.api.events import find_file, read_page, sent_files
from hydrant.channels.api.keys import Scope
from hydrant.channels.api.messages import submit
from hydrant.channels.api.openapi import Operation, describe
from hydrant.channels.ingress import Ingress
from hydrant.channels.requests import Answer, HttpError, Request, Route
from hydrant.client.bodies import (
    Decided,
    Decision,
    Ended,
    NewMessage,
    Pending,
    Piece,
    Position,
    Questions,
    Wait,
)
from hydrant.client.events import Page
from hydrant.domain.inbox import Command, Message
from hydrant.domain.records import encode
from hydrant.domain.sessions import derived_id
from hydrant.features.access import rate
from hydrant.sessions import keys
from hydrant.sessions.door import parse

_LONGEST_TURN_ID = 200
_GLANCE_SECONDS = 0.25
# As base64, this fits the 6 MB that Lambda may answer with.
_PIECE_BYTES = 4_000_000
# These commands do what the scope guards.
_COMMAND_SCOPES: dict[str, Scope] = {
    "approve": "approvals",
    "deny": "approvals",
    "audit": "events",
    "export": "events",
}


class TurnQuery(Struct, frozen=True):
    wait: Wait = 0


class EventsQuery(Struct, frozen=True):
    after: Annotated[int, Meta(ge=0, lt=10**12, description="The last page's cursor.")] = 0
    wait: Wait = 0


class FileQuery(Struct, frozen=True):
    offset: Annotated[int, Meta(ge=0, description="The first byte to send.")] = 0


class Health(Struct, frozen=True):
    """The API is up."""

    status: Literal["ok"]


class Description(TypedDict):
    """An OpenAPI document."""

    openapi: str
    paths: dict[str, Any]


async def health(ingress: Ingress, request: Request) -> Answer:
    """Shows that the API is up. Touches neither storage nor a model."""
    return Answer(Health("ok"))


async def send_message(ingress: Ingress, request: Request) -> Answer:
    """Sends a message or a command to a session, which starts with its first. Needs the scope `messages`."""
    caller, published = await asyncio.gather(identify(ingress, request, "messages"), ingress.published())
    session, body = caller.session(request.path["name"]), request.json(NewMessage)
    if not body.text.strip():
        raise HttpError(400, "The text is empty.")
    # Each API key has idempotency keys of its own, so that two scripts cannot collide.
    once = request.headers.get("idempotency-key")
    turn = derived_id("api", caller.key.name, once) if once else secrets.token_hex(16)
    if body.allow and caller.rights.role != "owner":
        raise HttpError(403, "Only an owner's key, with the scope `admin`, can send `allow`.")
    message = Message(turn, body.text, caller.sender, rights=caller.rights)
    if isinstance(command := parse(message), Command):
        caller.require(_COMMAND_SCOPES.get(command.name, "messages"))
    fingerprint = derived_id(encode(replace(body, wait=0)).decode()) if once else ""
    limit = published.config.limits.messages_per_minute
    enter = partial(rate.enter, ingress.door, limit, session, fingerprint=fingerprint)
    fresh = await submit(ingress.blobs, session, message, body, enter)
    return await _outcome(ingress, request, caller, turn, body.wait, may_ask=bool(body.wait) or not fresh)


async def get_turn(ingress: Ingress, request: Request) -> Answer:
    """Gets the reply that ended a turn, or the approval that it waits for. Needs the scope `messages`."""
    caller = await identify(ingress, request, "messages")
    if len(turn := request.path["turn"]) > _LONGEST_TURN_ID:
        raise HttpError(400, f"A turn's id has at most {_LONGEST_TURN_ID} characters.")
    return await _outcome(ingress, request, caller, turn, request.parameters(TurnQuery).wait)


async def list_events(ingress: Ingress, request: Request) -> Answer:
    """Lists what happened in a session, oldest first. Reminders arrive here. Needs the scope `events`."""
    caller = await identify(ingress, request, "events")
    session, query = caller.session(request.path["name"]), request.parameters(EventsQuery)
    may_see = partial(approvals.may_see, ingress, caller)
    return Answer(await read_page(ingress.feed, session, query.after, query.wait, may_see))


async def get_session(ingress: Ingress, request: Request) -> Answer:
    """Gets the cursor at the end of a session's events. Needs the scope `events`."""
    caller = await identify(ingress, request, "events")
    head = await ingress.table.get(keys.head(caller.session(request.path["name"]))) or {}
    return Answer(Position(head.get("seq", 0)))


async def get_file(ingress: Ingress, request: Request) -> Answer:
    """Gets up to 4 MB of a file that came with a reply. Needs the scope `events`."""
    caller = await identify(ingress, request, "events")
    session, offset = caller.session(request.path["name"]), request.parameters(FileQuery).offset
    file = await find_file(ingress.feed, session, request.path["id"])
    if not file or (data := await ingress.blobs.get(file.blob)) is None:
        raise HttpError(404, "There is no such file in this session, or it was erased.")
    return Answer(Piece(data[offset : offset + _PIECE_BYTES], len(data)))


async def openapi(ingress: Ingress, request: Request) -> Answer:
    """Describes this API."""
    return Answer(describe(_OPERATIONS))


async def _outcome(
    ingress: Ingress, request: Request, caller: Caller, turn: str, wait: float, *, may_ask: bool = True
) -> Answer:
    name = request.path["name"]
    session, deadline = caller.session(name), time.time() + wait
    question, seen = None, 0
    while True:
        if reply := await ingress.feed.reply(
            session, turn, wait=min(deadline - time.time(), _GLANCE_SECONDS)
        ):
            item = await ingress.table.get(keys.item(session, turn)) if reply.files else None
            files = sent_files(item["reply"], reply) if item else ()
            return Answer(Ended(turn, reply.text, reply.ending or "finished", files))
        if may_ask and caller.rights.can_approve:
            # Every question, a sub-agent's too, adds to this journal, so only then are approvals read.
            head = await ingress.table.get(keys.head(session)) or {}
            if seen != (seen := head.get("seq", 0)):
                waiting = await approvals.open_questions(ingress, caller)
                question = next(
                    (each for each in waiting if (each.session, each.turn) == (session, turn)), None
                )
        if question or time.time() >= deadline:
            return Answer(Pending(turn, f"/v1/sessions/{name}/turns/{quote(turn, safe='')}", question), 202)


_OUTCOMES = {200: Ended, 202: Pending}
_ONCE = Annotated[str, Meta(description="Any text. Sending it again gives the first request's result.")]

_OPERATIONS = (
    Operation(Route("GET", "/health", health), {200: Health}, needs_key=False),
    Operation(
        Route("POST", "/v1/sessions/{name}/messages", send_message),
        _OUTCOMES,
        body=NewMessage,
        headers={"Idempotency-Key": _ONCE},
    ),
    Operation(Route("GET", "/v1/sessions/{name}/turns/{turn}", get_turn), _OUTCOMES, query=TurnQuery),
    Operation(Route("GET", "/v1/sessions/{name}/events", list_events), {200: Page}, query=EventsQuery),
    Operation(Route("GET", "/v1/sessions/{name}", get_session), {200: Position}),
    Operation(Route("GET", "/v1/sessions/{name}/files/{id}", get_file), {200: Piece}, query=FileQuery),
    Operation(Route("GET", "/v1/approvals", approvals.list_approvals), {200: Questions}),
    Operation(
        Route("POST", "/v1/approvals/{id}", approvals.decide_approval),
        {200: Decided},
        body=Decision,
        headers={"Idempotency-Key": _ONCE},
    ),
    *schedules.OPERATIONS,
    Operation(Route("GET", "/openapi.json", openapi), {200: Description}, needs_key=False),
)

ROUTES = tuple(operation.route for operation in _OPERATIONS)
