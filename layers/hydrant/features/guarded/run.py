"""The state of a guarded run. It is a fold of the turn's decisions, so any worker can carry on."""

from dataclasses import dataclass, field

from hydrant.agent.turn import CallState, Turn
from hydrant.domain.decisions import Decided, Planned, Status

_FACTS_KEPT = 30


@dataclass(eq=False)
class Item:
    """A step of the plan."""

    planned: Planned
    status: Status = "open"
    retries: int = 0
    dropped: bool = False  # it was left for a question, or because the user said something else


@dataclass(eq=False)
class Made:
    """A call in the run's history."""

    decision: Decided
    item: Item
    state: CallState

    @property
    def worked(self) -> bool:
        return self.state.result is not None and self.state.result.worked


@dataclass
class Run:
    goal: str = ""
    plan: list[Item] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    advice: str = ""  # for the next step
    history: list[Made] = field(default_factory=list)
    heard: str = ""
    rounds: int = 0
    unreadable: int = 0  # replies in a row
    objection: str = ""  # why the last reply was of no use
    unjudged: Decided | None = None  # the executor's newest choice
    outcome: Decided | None = None  # the decision that ended the work
    held: Decided | None = None  # an outcome whose answer a review sent back
    answered: bool = False
    overclaimed: bool = False  # the judge has said FINAL against the record

    @classmethod
    def of(cls, turn: Turn) -> "Run":
        run, steps = cls(), turn.all_steps
        for seq, decision in turn.decisions:
            call = None
            if decision.verdict == "CALL":
                call = next((step.calls[0] for step in steps if step.seq == seq + 1), None)
            run._apply(decision, call)
        return run

    @property
    def open(self) -> list[Item]:
        return [item for item in self.plan if item.status == "open" and not item.dropped]

    @property
    def current(self) -> Item:
        return self.open[0]

    def number(self, item: Item) -> int:
        return self.plan.index(item) + 1

    def calls_for(self, item: Item) -> list[Made]:
        return [made for made in self.history if made.item is item]

    def _apply(self, decision: Decided, call: CallState | None) -> None:
        useless = decision.verdict in ("UNREADABLE", "BLOCKED")
        self.objection = decision.reason if useless else ""
        if decision.role == "executor":
            self.rounds += 1
            self.current.retries += useless
            if call:
                self.history.append(Made(decision, self.current, call))
            self.unjudged = decision if call or decision.verdict == "NO_CALL" else None
            return
        self.unreadable = self.unreadable + 1 if useless else 0
        match decision.verdict:
            case "CHAT" | "PLAN":
                self._plan(decision)
            case "SENT_BACK":
                self.held, self.outcome, self.answered = self.outcome, None, False
                self.advice = decision.text
                self._drop_open()
                self.plan += map(Item, decision.plan)
            case "ANSWER":
                self.answered = True
            case "CONTINUE" | "RETRY" | "ASK_USER" | "FAIL" | "FINAL" | "BUDGET":
                self._judge(decision)

    def _plan(self, decision: Decided) -> None:
        self._drop_open()
        self.plan += map(Item, decision.plan)
        self.goal, self.heard = decision.text or self.goal, decision.heard
        self.outcome = None if decision.plan else decision
        self.held, self.advice, self.questions = None, "", []

    def _drop_open(self) -> None:
        for item in self.open:
            item.dropped = True

    def _judge(self, decision: Decided) -> None:
        self.unjudged = None
        self.overclaimed |= decision.claimed == "FINAL"
        if decision.role == "judge":
            item = self.plan[decision.step - 1]
            item.status = decision.status
            item.retries += decision.verdict == "RETRY"
            self.plan[decision.step : decision.step] = map(Item, decision.plan)
            self.facts = [*dict.fromkeys([*self.facts, *(f.text for f in decision.facts)])][-_FACTS_KEPT:]
            self.questions = [each.text for each in decision.questions]
            self.advice = decision.text
        if decision.verdict == "FINAL" and self.held and self.held.verdict == "ASK_USER":
            self.outcome, self.questions = self.held, [each.text for each in self.held.questions]
        elif decision.verdict not in ("CONTINUE", "RETRY"):
            self.outcome = decision
