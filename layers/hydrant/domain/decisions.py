"""What the guarded loop writes down. A run's state is a fold of these."""

from typing import Literal

from hydrant.domain.records import Record

Role = Literal["planner", "executor", "judge", "voice", "guard"]  # the guard is code
Judgement = Literal["CONTINUE", "RETRY", "ASK_USER", "FAIL", "FINAL"]
Verdict = Literal[
    Judgement, "CHAT", "PLAN", "CALL", "NO_CALL", "BLOCKED", "UNREADABLE", "SENT_BACK", "BUDGET", "ANSWER"
]
Status = Literal["open", "done", "failed", "skipped"]
# What a change reaches besides the sandbox: the agent's own memory, schedules and settings, or the world.
Beyond = Literal["", "agent", "outside"]


class Line(Record, frozen=True):
    """A record, since secrets are taken only out of fields that are named as text."""

    text: str


class Planned(Record, frozen=True):
    text: str
    tool: str = ""  # one of the agent's, if the plan named one
    changes: bool = False  # that tool does more than read
    beyond: Beyond = ""


class Decided(Record, frozen=True, tag="decided"):
    turn: str
    role: Role
    verdict: Verdict
    reason: str = ""  # of a call, what was repaired in it
    text: str = ""  # a plan's goal, a judge's advice for the next step, or a reply that was of no use
    step: int = 0  # of the plan, from 1
    status: Status = "open"  # of that step from here on
    claimed: Judgement | None = None  # what the judge said, where the record did not bear it out
    plan: tuple[Planned, ...] = ()  # a planner's take the place of the open steps, and others' come next
    facts: tuple[Line, ...] = ()
    questions: tuple[Line, ...] = ()
    heard: str = ""  # the newest message that a plan took into account
    tool: str = ""
    changes: bool = False  # the call does more than read
    beyond: Beyond = ""
    untrusted: bool = False  # the role was shown outside content that no result brought
    fingerprint: str = ""  # the same for calls that do the same
