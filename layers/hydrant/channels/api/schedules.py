"""Scheduled jobs. An owner's key reaches all of its agent's, and any other key those that it made."""

import secrets
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import TYPE_CHECKING, Annotated, cast, get_args

from msgspec import Meta, Struct

from hydrant.channels.api.callers import Caller, identify
from hydrant.channels.api.openapi import Operation
from hydrant.channels.ingress import Ingress
from hydrant.channels.requests import Answer, HttpError, Request, Route
from hydrant.client.schedules import Schedule, ScheduleRuns, Schedules
from hydrant.domain.jobs import Action, Order
from hydrant.domain.sessions import derived_id
from hydrant.features.schedules.store import Author
from hydrant.features.schedules.views import job_view, run_view

if TYPE_CHECKING:
    from hydrant.features.schedules.book import Book

_Limit = Annotated[int, Meta(ge=1, le=200)]
_ONCE = {"Idempotency-Key": Annotated[str, Meta(description="Any text. Sending it again repeats nothing.")]}


class SchedulesQuery(Struct, frozen=True):
    session: Annotated[str, Meta(description="Only those of this session.")] = ""
    ended: Annotated[bool, Meta(description="Also those that are done or cancelled.")] = False
    offset: Annotated[int, Meta(ge=0)] = 0
    limit: _Limit = 100


class RunsQuery(Struct, frozen=True):
    limit: _Limit = 20


def _with_book(
    handler: Callable[["Book", Caller, Request], Awaitable[Answer]],
) -> Callable[[Ingress, Request], Awaitable[Answer]]:
    @wraps(handler)
    async def answer(ingress: Ingress, request: Request) -> Answer:
        from hydrant.features.schedules.arming import Relay
        from hydrant.features.schedules.book import Book, NoSuchJob, NotAllowed

        caller = await identify(ingress, request, "messages")
        published, _ = await ingress.admission()
        once = request.headers.get("idempotency-key")
        origin = derived_id("schedule", caller.key.name, once) if once else secrets.token_hex(16)
        # Whatever the session's name, it follows the last colon.
        own = caller.session("any").rpartition(":")[0]
        within = f"{caller.key.agent if caller.rights.role == 'owner' else own}:"
        author = Author(origin, caller.sender, caller.rights)
        book = Book(published.config, ingress.table, ingress.inbox, Relay(ingress.inbox), author, within)
        try:
            return await handler(book, caller, request)
        except (NoSuchJob, NotAllowed) as error:
            raise HttpError(404 if isinstance(error, NoSuchJob) else 403, str(error)) from None

    return answer


@_with_book
async def create_schedule(book: "Book", caller: Caller, request: Request) -> Answer:
    """Makes a job, whose output arrives in that session's events. Needs the scope `messages`."""
    return Answer(job_view(await book.add(request.json(Order), caller.session(request.path["name"]))), 201)


@_with_book
async def list_schedules(book: "Book", caller: Caller, request: Request) -> Answer:
    """Lists the jobs that the key reaches. Needs the scope `messages`."""
    query = request.parameters(SchedulesQuery)
    jobs = await (book.narrowed(caller.session(query.session)) if query.session else book).all(
        ended=query.ended
    )
    return Answer(Schedules([job_view(job) for job in jobs[query.offset :][: query.limit]], len(jobs)))


@_with_book
async def get_schedule(book: "Book", caller: Caller, request: Request) -> Answer:
    """Gets a job. Needs the scope `messages`."""
    return Answer(job_view(await book.get(request.path["id"])))


@_with_book
async def edit_schedule(book: "Book", caller: Caller, request: Request) -> Answer:
    """Changes what the body names. The job then runs with this key's rights. Needs the scope `messages`."""
    return Answer(job_view(await book.edit(request.path["id"], request.json(Order))))


@_with_book
async def control_schedule(book: "Book", caller: Caller, request: Request) -> Answer:
    """The action is `pause`, `resume`, `run` or `cancel`. Needs the scope `messages`."""
    if (action := request.path["action"]) not in get_args(Action):
        raise HttpError(404, f"The actions are {', '.join(get_args(Action))}.")
    return Answer(job_view(await book.control(request.path["id"], cast(Action, action))))


@_with_book
async def list_schedule_runs(book: "Book", caller: Caller, request: Request) -> Answer:
    """Lists a job's past runs. Needs the scope `messages`."""
    runs = await book.runs(await book.get(request.path["id"]), request.parameters(RunsQuery).limit)
    return Answer(ScheduleRuns([run_view(run) for run in runs]))


_JOB = "/v1/schedules/{id}"

OPERATIONS = (
    Operation(
        Route("POST", "/v1/sessions/{name}/schedules", create_schedule), {201: Schedule}, Order, headers=_ONCE
    ),
    Operation(Route("GET", "/v1/schedules", list_schedules), {200: Schedules}, query=SchedulesQuery),
    Operation(Route("GET", _JOB, get_schedule), {200: Schedule}),
    Operation(Route("POST", _JOB, edit_schedule), {200: Schedule}, Order, headers=_ONCE),
    Operation(Route("GET", f"{_JOB}/runs", list_schedule_runs), {200: ScheduleRuns}, query=RunsQuery),
    Operation(Route("POST", f"{_JOB}/{{action}}", control_schedule), {200: Schedule}, headers=_ONCE),
)
