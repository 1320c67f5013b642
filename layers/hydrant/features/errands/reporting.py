"""Takes a run's answer to its chat, and its outcome to whoever started it."""

import asyncio

import msgspec
from msgspec.structs import replace

from hydrant.agent import budget_rows
from hydrant.agent.context import Services
from hydrant.domain.events import RunEnded
from hydrant.domain.inbox import Address, Alarm, Message, Notice, Run
from hydrant.domain.records import Record, encode
from hydrant.domain.sessions import derived_id, errand_session, root_of
from hydrant.domain.text import clip
from hydrant.features.errands import said
from hydrant.sessions.errands import Outcome, Result
from hydrant.sessions.places import tell_an_owner
from hydrant.sessions.standing import lapsed_for

SENT = "errand.sent"
_REASON_CHARACTERS = 300
_SETTLING_LOOKS = 40


class _Sent(Record, frozen=True):
    run: Run
    outcome: Outcome
    sender: str
    text: str


async def report(services: Services, session: str, alarm: Alarm) -> None:
    ended = msgspec.json.decode(alarm.data, type=RunEnded)
    request = ended.request
    if not (run := request.errand):
        return
    result, text = await _result(services, ended, run)
    reason = "" if result in ("delivered", "silent") else clip(ended.text, _REASON_CHARACTERS)
    outcome = Outcome(run.id, run.source, result, reason, run.memo, *await _spent(services, session, request))
    if result == "silent":
        await _notify(services, session, run, outcome, None)
        return
    if run.recalls and result == "delivered":
        await said.keep(services, session, run.id, text)
    sent = _Sent(run, outcome, request.person, clip(text, 2000))
    notice = Notice(
        f"run-{derived_id(session, run.id)}",
        text,
        request.root,
        ending=ended.ending,
        markdown=result == "delivered" or bool(request.call),
        source=run.source,
        sender=request.person,
        untrusted=request.untrusted,
        then=Alarm(run.id, 0, SENT, encode(sent).decode(), request.root.reply_to),
    )
    await services.inbox.send(root_of(session), notice)


async def conclude(services: Services, chat: str, alarm: Alarm) -> None:
    """Runs once the chat has the answer, or will never take it."""
    sent = msgspec.json.decode(alarm.data, type=_Sent)
    run, outcome = sent.run, sent.outcome
    if alarm.failure:
        await said.drop(services, errand_session(chat, run.source), frozenset([run.id]))
        text = f"The answer of {run.title} could not be delivered to {chat} ({alarm.failure}):\n\n{sent.text}"
        await tell_an_owner(services, chat, f"{run.source}:{run.id}", text, sent.sender)
        if outcome.result == "delivered":
            outcome = replace(outcome, result="undelivered", reason=alarm.failure)
    await _notify(services, chat, run, outcome, alarm.reply_to)


async def _result(services: Services, ended: RunEnded, run: Run) -> tuple[Result, str]:
    request, name = ended.request, run.title[:1].upper() + run.title[1:]
    if ended.ending == "finished":
        return ("delivered" if ended.text else "silent"), ended.text
    if ended.ending == "stopped":
        return "stopped", f"{name} was stopped."
    if reason := await lapsed_for(services, request):
        return "revoked", f"{name} did not run: {reason}"
    return "failed", f"{name} failed: {ended.text}"


async def _spent(services: Services, session: str, request: Message) -> tuple[int, int]:
    counter = budget_rows.of_turn(derived_id(root_of(session), request.root.turn))
    # The last model call is settled in the background.
    for _ in range(_SETTLING_LOOKS):
        if not budget_rows.holds(row := await services.backend.table.get(counter.key) or {}):
            break
        await asyncio.sleep(0.05)
    return budget_rows.spent(row, counter, "cost"), budget_rows.spent(row, counter, "tokens")


async def _notify(services: Services, session: str, run: Run, outcome: Outcome, to: Address | None) -> None:
    if run.notify:
        name = f"outcome-{derived_id(run.source, run.id)}"
        await services.inbox.send(session, Alarm(name, 0, run.notify, encode(outcome).decode(), to))
