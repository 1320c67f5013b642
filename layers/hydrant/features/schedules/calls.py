"""What the tools do."""

from hydrant.agent.context import Call, Services
from hydrant.domain.errors import ToolError
from hydrant.domain.inbox import Message
from hydrant.domain.jobs import Action, Order
from hydrant.domain.sessions import delegation_of, root_of
from hydrant.features.schedules import wording
from hydrant.features.schedules.book import Book, check_of
from hydrant.features.schedules.store import Author, Job
from hydrant.sandbox import checks

RUNS_SHOWN = 10


async def add(call: Call, order: Order) -> str:
    book, chat = _changing(call), root_of(call.session)
    await vet(call.services, chat, call.request, order)
    job = await book.add(order, chat, call.request.root.reply_to, call.request.shared)
    return warned(call.services, job, wording.confirmed(job))


async def edit(call: Call, name: str, order: Order) -> str:
    book = _changing(call)
    old = await book.get(name)
    await vet(call.services, old.session, call.request, order)
    job = await book.edit(name, order)
    return warned(call.services, job, wording.edited(old, job))


async def control(call: Call, name: str, action: Action) -> str:
    book = _changing(call)
    return wording.controlled(await book.control(name, action), action)


async def show(call: Call, name: str) -> str:
    book, wary = _book(call), not call.request.untrusted
    if not name:
        return wording.listing(await book.all(), wary=wary)
    job = await book.get(name)
    return wording.details(job, await book.runs(job, RUNS_SHOWN), wary=wary)


async def vet(services: Services, chat: str, request: Message, order: Order) -> None:
    """Refuse now a check that every run would refuse."""
    if check := check_of(order.check or ""):
        await checks.vet(services, chat, request, check)


def warned(services: Services, job: Job, text: str) -> str:
    return text if job.state != "active" or services.backend.is_served() else f"{text}\n{wording.UNATTENDED}"


def _changing(call: Call) -> Book:
    if delegation_of(call.session):
        raise ToolError("A sub-agent has no chat of its own. Say in your answer what should be scheduled.")
    if call.request.errand and not call.services.config.schedules.from_runs:
        raise ToolError(
            "This is an unattended run, which cannot make or change jobs. If the task is a reminder, its "
            "time is now: just say it."
        )
    return _book(call)


def _book(call: Call) -> Book:
    request = call.request
    author = Author(call.id, request.sender, request.rights, request.untrusted, request.swayed)
    return Book.of(call.services, author, root_of(call.session))
