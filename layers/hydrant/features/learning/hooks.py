"""Where learning meets a turn. The store is imported and read only if there is something to store or find."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from hydrant.agent import policy
from hydrant.agent.hooks import ShiftEnd
from hydrant.agent.state import State
from hydrant.agent.turn import Turn
from hydrant.domain import events as ev
from hydrant.domain.inbox import Message
from hydrant.domain.sessions import agent_of, depth_of, derived_id
from hydrant.features.learning.attempts import attempts_in, failures_in
from hydrant.features.learning.corrections import is_correction
from hydrant.memories import LESSON

if TYPE_CHECKING:
    from hydrant.agent.work import Work

HARD_STEPS = 8
HARD_FIXES = 2
_FAILURES_PER_TURN = 3
_OFFER = "skill"
_OFFER_TEXT = (
    "Hydrant: this task has been hard. If you succeed and the way is worth repeating, end your answer by "
    "offering to keep it as a skill. If the user agrees, call propose_skill, which an owner approves."
)


class Found(NamedTuple):
    request: Message  # with the mark that the lesson is to bear
    text: str
    task: str
    topic: str
    via: str
    is_weak: bool = False  # it must not replace one that knows more


async def advise(work: "Work") -> bool:
    """A stage that never takes the step. What it says goes with results that are sent anyway."""
    turn = work.turn
    if not turn.steps or not turn.steps[-1].calls:
        return False
    if turn.decisions and turn.decisions[-1][0] > turn.answered:  # a role has had these results already
        return False
    if LESSON in work.services.stocked and work.services.config.memory.tokens:
        topics = [each.topic for each in attempts_in(turn.steps[-1:]) if each.error]
        if (on_task := _brought_the_mark(work)) or topics:
            from hydrant.features.learning import recalling

            work.journal.record(*await recalling.recall(work, topics, on_task=on_task))
    if _may_offer(work) and _is_hard(turn):
        work.journal.record(ev.Briefed(turn.request.id, _OFFER_TEXT, _OFFER))
    return False


async def learn(end: ShiftEnd) -> None:
    ended = {entry.event.turn for entry in end.written if isinstance(entry.event, ev.TurnEnded)}
    if not ended or not end.services.config.memory.lessons:
        return
    turns = end.state.turns
    found = [
        lesson
        for at, turn in enumerate(turns)
        if turn.request.id in ended and not turn.request.call
        for lesson in (
            *_corrections(end.session, turns[at - 1] if at else None, turn),
            *_failures(end.state, turn),
        )
    ]
    if found:
        from hydrant.features.learning import keeping

        await keeping.keep(end, found)


def topic_of(text: str) -> str:
    return derived_id("".join(filter(str.isalnum, text.casefold())))[:16]


def _brought_the_mark(work: "Work") -> bool:
    """The newest step is the first with outside content, so the lessons that waited for it can come."""
    steps = (step for turn in work.state.remembered for step in turn.all_steps)
    marking = (step for step in steps if any(call.result and call.result.untrusted for call in step.calls))
    return next(marking, None) is work.turn.steps[-1]


def _is_hard(turn: Turn) -> bool:
    steps = [step for step in turn.all_steps if step.calls]
    return len(steps) >= HARD_STEPS or sum(bool(each.fix) for each in failures_in(steps)) >= HARD_FIXES


def _may_offer(work: "Work") -> bool:
    request, config, agent = work.turn.request, work.services.config, agent_of(work.session)
    if depth_of(work.session) or any(each.about == _OFFER for each in work.turn.briefings):
        return False
    if not (tool := work.catalogue.tools.get("propose_skill")):
        return False
    verdict = policy.decide(config, agent, work.state.marked(request), tool.intent())
    return verdict is policy.Verdict.RUN or (verdict is policy.Verdict.ASK and request.rights.can_approve)


def _failures(state: State, turn: Turn) -> Iterator[Found]:
    if failures := failures_in(turn.all_steps):
        # A reset takes the mark off, so the state no longer tells what it was before.
        request = replace(turn.request, untrusted=state.untrusted or turn.received < state.reset_at)
        for each in sorted(failures, key=lambda failure: not failure.fix)[:_FAILURES_PER_TURN]:
            yield Found(request, each.text, request.text, each.attempt.topic, "failure", not each.fix)


def _corrections(session: str, before: Turn | None, turn: Turn) -> Iterator[Found]:
    """In the person's own words, so they bear no mark. One that the model has noted is not kept twice."""
    request = turn.request
    if depth_of(session) or request.untrusted or turn.since:
        return
    said = [(message.text, request.text, "") for _, message in turn.joined]
    if before and before.steps:
        task = before.request.text if before.request.person == request.person else ""
        said.append((request.text, task, before.steps[-1].reply.message.text))
    for text, task, answer in said:
        if is_correction(text, answer) and not _has_noted(turn):
            yield Found(request, f"The user corrected me: {text}", task, topic_of(text), "correction")


def _has_noted(turn: Turn) -> bool:
    done = (c.call for step in turn.steps for c in step.calls if c.result and not c.result.is_error)
    return any(call.name in ("note_lesson", "remember") or '"note_lesson"' in call.arguments for call in done)
