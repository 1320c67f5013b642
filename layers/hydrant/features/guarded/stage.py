"""Each step of a guarded turn asks one role and writes down what came of it."""

from functools import partial
from typing import Any

import msgspec

from hydrant.agent import repair
from hydrant.agent.outcomes import Ended, conclusion
from hydrant.agent.settings import for_chat
from hydrant.agent.tools import Effect
from hydrant.agent.work import Work
from hydrant.domain import events as ev
from hydrant.domain.decisions import Decided, Line, Planned, Role, Verdict
from hydrant.domain.errors import BackendError, HydrantError, QuotingError, ToolError
from hydrant.domain.sessions import agent_of, derived_id
from hydrant.domain.text import clip, counted
from hydrant.domain.transcript import AssistantMessage, ModelReply, ToolCall
from hydrant.features.guarded import briefs, replies, rules, voice
from hydrant.features.guarded.replies import Unreadable
from hydrant.features.guarded.run import Run
from hydrant.ports.models import ModelError

_KEPT_CHARACTERS = 400
_LEAST_ROOM = 1500


class _Declined(Exception):
    """The provider refused, and asking again would not be right."""


async def advance(work: Work) -> Ended | None:
    try:
        return await _Stage(work).advance()
    except _Declined:
        return conclusion(ModelReply(AssistantMessage(), "refused"))


class _Stage:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._run = Run.of(work.turn)
        config = work.services.config
        self._config = config.agent(agent_of(work.session)).guarded or config.guarded

    async def advance(self) -> Ended | None:
        run, turn = self._run, self._work.turn
        if not turn.decisions:
            self._work.epoch()  # which lets go of the turns before a reset
        if run.answered and turn.sent_back:
            step = Planned("Do what the review of the answer asks")
            self._decide("guard", "SENT_BACK", text=turn.sent_back[-1], plan=(step,))
        elif run.unreadable > self._config.retries:
            role = turn.decisions[-1][1].role
            tries = counted(run.unreadable, "attempt")
            self._decide("guard", "FAIL", f"The {role}'s model gave no usable reply in {tries}.")
            return self._end(Run.of(turn), "")
        elif run.unjudged and not (run.unjudged.verdict == "CALL" and rules.only_prepares(run.history[-1])):
            await self._judge(run.unjudged)
        elif not run.heard or (turn.joined and turn.messages[-1].id != run.heard):
            await self._plan()
        elif run.outcome:
            return await self._speak(run.outcome)
        elif reason := rules.spent(run, self._config):
            verdict: Verdict = "FAIL" if run.current.retries > self._config.retries else "BUDGET"
            self._decide("guard", verdict, reason)
        else:
            await self._execute()
        return None

    async def _plan(self) -> None:
        most = self._config.plan_steps
        task = "The user has added to the request. " if self._run.heard else ""
        reply = await self._ask(
            "planner", f"{task}Choose chat, or a plan of at most {counted(most, 'step')}."
        )
        try:
            plan = replies.plan(reply)
            if len(plan.steps) > most:
                raise Unreadable(f"It had {len(plan.steps)} steps.")
        except Unreadable as error:
            self._reject("planner", error, reply)
            return
        heard, steps = self._work.turn.messages[-1].id, self._planned(plan.steps)
        self._decide("planner", "PLAN" if steps else "CHAT", text=plan.goal, plan=steps, heard=heard)

    async def _execute(self) -> None:
        run = self._run
        number, step = run.number(run.current), run.current.planned
        lines = [
            f"Current step: {number}. {step.text}" + (f" (with {step.tool})" if step.tool else ""),
            *([f"Advice: {run.advice}"] if run.advice else []),
            "Write the one call for it.",
        ]
        reply = await self._ask("executor", "\n".join(lines))
        untrusted = briefs.describes_outside_tool(self._work, run)
        decide = partial(self._decide, "executor", step=number, untrusted=untrusted)
        try:
            if isinstance(call := replies.call(reply), str):
                decide("NO_CALL", call)
                return
            checked = self._work.catalogue.check(call)
            effect = checked.tool.intent(checked.arguments).effect
            name = checked.tool.name
            fingerprint = derived_id(name, msgspec.json.encode(checked.arguments, order="sorted").decode())
            if objection := rules.against_repeat(run, name, fingerprint, effect):
                raise ToolError(objection)
        except BackendError:
            raise
        except (ToolError, HydrantError) as error:
            self._reject("executor", error, reply, number, untrusted or isinstance(error, QuotingError))
            return
        reach = {"changes": effect is not Effect.READS, "beyond": rules.beyond(checked.tool, effect)}
        decide("CALL", "; ".join(checked.repairs), tool=name, fingerprint=fingerprint, **reach)
        self._record_step(calls=(checked.as_call(f"guarded{len(run.history) + 1}"),))

    async def _judge(self, choice: Decided) -> None:
        run = self._run
        number = run.number(run.current)
        made = f"No call was made for it: {choice.reason}\n" if choice.verdict == "NO_CALL" else ""
        task = f"Current step: {number}. {run.current.planned.text}\n{made}Write your verdict."
        reply = await self._ask("judge", task)
        try:
            said = replies.opinion(reply)
        except Unreadable as error:
            self._reject("judge", error, reply, number)
            return
        # Small models list the steps that are planned already.
        known = {item.planned.text for item in run.open}
        added = self._planned([each for each in said.added if each[0] not in known])
        added = added[: max(self._config.plan_steps + 1 - len(run.open), 1)]
        verdict, status, overruled = rules.ruling(run, said.verdict, bool(added))
        self._decide(
            "judge",
            verdict,
            overruled or said.reason,
            text=overruled or said.advice or (said.reason if verdict == "RETRY" else ""),
            step=number,
            status=status,
            claimed=said.verdict if overruled else None,
            plan=added if verdict == "CONTINUE" else (),
            facts=tuple(map(Line, said.facts)),
            questions=tuple(map(Line, said.questions)),
        )

    async def _speak(self, outcome: Decided) -> Ended | None:
        run, request = self._run, self._work.turn.request
        failed = rules.ending(run) != "finished"
        # A model that claims success against the record does not get the last word.
        if failed and (
            run.overclaimed or outcome.claimed or (outcome.role, outcome.verdict) == ("guard", "FAIL")
        ):
            return self._end(run, "")
        may_be_silent = bool(request.own_run and request.own_run.may_be_silent and not failed)
        task = voice.task(run, may_be_silent)
        reply = await self._ask("voice", task, shown=not (failed or may_be_silent))
        if may_be_silent and voice.keeps_silent(reply):
            self._decide("voice", "ANSWER", "There is nothing to report.")
            self._record_step(calls=(self._work.catalogue.check(voice.SILENCE).as_call("silence"),))
            return None
        words = conclusion(ModelReply(AssistantMessage(replies.spoken(reply.message.text)), reply.stop))
        if words and words.ending == "finished":
            return self._end(run, words.text)
        self._reject("voice", Unreadable("It was empty."), reply)
        return None

    def _end(self, run: Run, words: str) -> Ended:
        """The answer is a step, so that reviews see it and later turns have it in either loop."""
        text = rules.framed(run, words)
        self._decide("voice" if words else "guard", "ANSWER")
        self._record_step(text)
        return Ended(rules.ending(run), text, markdown=True)

    async def _ask(self, role: Role, task: str, shown: bool = False) -> ModelReply:
        work, model = self._work, self._work.model
        config = work.services.config
        if (name := getattr(self._config, role)) and config.knows_model(name):
            model = for_chat(config, {"model": name}).model()
        room = self._config.prompt_characters
        while True:
            request = briefs.request_for(work, self._run, role, model, room, task)
            try:
                reply = await voice.without_thoughts(work).consult(role, request, model, shown=shown)
            except ModelError as error:
                # The window is smaller than it was taken for.
                room = min(room, briefs.length_of(request)) // 2
                if error.failure != "overflow" or room < _LEAST_ROOM:
                    raise
                continue
            if reply.stop == "refused":
                raise _Declined
            return reply

    def _planned(self, steps: list[tuple[str, str]]) -> tuple[Planned, ...]:
        tools = self._work.catalogue.tools

        def planned(text: str, written: str) -> Planned:
            if not (names := repair.respelled(written, tools)):
                return Planned(text)
            tool = tools[names[0]]
            return Planned(text, tool.name, tool.effect is not Effect.READS, rules.beyond(tool, tool.effect))

        return tuple(planned(*step) for step in steps)

    def _reject(
        self, role: Role, error: Exception, reply: ModelReply, step: int = 0, untrusted: bool = False
    ) -> None:
        verdict: Verdict = "UNREADABLE" if isinstance(error, Unreadable) else "BLOCKED"
        written = " ".join([reply.message.text, *(f"{c.name} {c.arguments}" for c in reply.message.calls)])
        written = clip(written, _KEPT_CHARACTERS)
        self._decide(role, verdict, str(error), text=written, step=step, untrusted=untrusted)

    def _decide(self, role: Role, verdict: Verdict, reason: str = "", **more: Any) -> None:
        self._work.journal.record(Decided(self._work.turn.request.id, role, verdict, reason, **more))

    def _record_step(self, text: str = "", calls: tuple[ToolCall, ...] = ()) -> None:
        """It names no model, as what it cost is on record already."""
        reply = ModelReply(AssistantMessage(text, calls))
        self._work.journal.record(ev.ModelReplied(self._work.turn.request.id, "", reply, cost=0))
