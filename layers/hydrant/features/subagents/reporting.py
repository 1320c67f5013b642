"""One live message for all the tasks of a root turn. It exists from the first report on."""

from typing import Annotated

import msgspec
from msgspec import Meta

from hydrant.agent.context import Call, Services
from hydrant.domain.inbox import Address, Alarm, Live, Notice, Origin
from hydrant.domain.records import encode
from hydrant.domain.text import split
from hydrant.features.subagents import listing
from hydrant.ports.table import Equals, Present, Update
from hydrant.sessions.tasks import progress, rows

_NOTE_CHARACTERS = 100
_LINES = 10
_MESSAGE_UNITS = 4000  # Telegram takes 4,096


async def report_progress(call: Call, text: Annotated[str, Meta(min_length=1)]) -> str:
    """As a sub-agent, show the user in one short line how far you are."""
    services, about = call.services, call.request.root
    table = services.backend.table
    noting = Update(
        rows.key(call.session, call.request.id),
        set={"note": rows.one_line(text, _NOTE_CHARACTERS)},
        when=Equals("state", "running"),
    )
    if not call.request.assignment or not await rows.change(table, noting):
        return "Nothing was shown, since this is no sub-agent's task. Say it in your answer."
    place = {"shown_at": encode(about.reply_to and about.reply_to.lasting())}
    await rows.change(table, Update(rows.turn_key(call.session, about.turn), set=place, when=Present()))
    await progress.refresh(table, services.inbox, call.session, about.turn)
    return "Shown."


async def show(services: Services, session: str, alarm: Alarm) -> None:
    """It reads the tree in the root's worker, so no older text can overtake a newer one."""
    table, turn = services.backend.table, alarm.data
    row = await table.get(rows.turn_key(session, turn)) or {}
    tasks = [task for task in await rows.tree(table, session) if task.turn == turn]
    if not tasks or "shown_at" not in row:
        return
    live: Live = "ended" if all(task.over for task in tasks) else "running"
    title = "Tasks ended" if live == "ended" else "Tasks"
    whole = "\n".join([f"{title}: {listing.summary(tasks)}", *listing.lines(tasks, _LINES, details=False)])
    text = split(whole, _MESSAGE_UNITS)[0]
    if text != row.get("shown"):
        about = Origin(turn, msgspec.json.decode(row["shown_at"], type=Address | None))
        await services.inbox.send(session, Notice(f"shown-{alarm.id}", text, about, live=live))
        await rows.change(table, Update(rows.turn_key(session, turn), set={"shown": text}, when=Present()))
