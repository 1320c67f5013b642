"""What holds whatever a model says: which calls are repeats, when a step is done, and how a run ends."""

from hydrant.agent.prompt import UNKNOWN_OUTCOME
from hydrant.agent.tools import Effect, Tool
from hydrant.config.guarded import GuardedConfig
from hydrant.domain.decisions import Beyond, Judgement, Status
from hydrant.domain.events import Ending
from hydrant.domain.text import clip, counted
from hydrant.features.guarded.run import Item, Made, Run

_MOST_ALIKE = 3
_ERROR_CHARACTERS = 300
# They get ready for a step, and do none unless the plan says so.
_PREPARING = ("find_tools", "use_skill")
_LABELS = {"done": "Done", "failed": "Failed", "open": "Not done", "skipped": "No call made"}


def against_repeat(run: Run, tool: str, fingerprint: str, effect: Effect) -> str:
    """Why a call must not be made again, or nothing."""
    alike = [made for made in run.history if made.decision.fingerprint == fingerprint]
    if not alike:
        return ""
    last = alike[-1]
    if last.state.withheld == "refused":
        return "That call was refused, and is not put again."
    if last.state.result and last.state.result.content == UNKNOWN_OUTCOME:
        return "That call may have run before it was interrupted. Check what happened in another way."
    since = run.history[run.history.index(last) + 1 :]
    changed = any(made.worked and made.decision.changes for made in since)
    if last.worked:
        # A change is made twice only where the plan may mean that, as when tests are run again.
        is_meant = effect is Effect.WORKSPACE and run.current.planned.tool in ("", tool)
        allowed = changed and (effect is Effect.READS or is_meant)
    else:
        # A fault may pass, but one that reached outside may also have done half of its work.
        allowed = changed or (len(alike) == 1 and effect is not Effect.OUTSIDE)
    if allowed and len(alike) < _MOST_ALIKE:
        return ""
    return "That call was already made, and its result is shown. Make a different one, or none."


def beyond(tool: Tool, effect: Effect) -> Beyond:
    """What works in the sandbox is never trusted, so a trusted tool that changes things is Hydrant's own."""
    if effect is Effect.OUTSIDE:
        return "outside"
    return "agent" if effect is Effect.STEERS or (effect is Effect.WORKSPACE and tool.trusted) else ""


def only_prepares(made: Made) -> bool:
    return made.worked and made.decision.tool in _PREPARING and made.decision.tool != made.item.planned.tool


def ruling(run: Run, said: Judgement, adds: bool) -> tuple[Judgement, Status, str]:
    """The verdict that counts, the current step's status, and why the judge is overruled if it is."""
    item = run.current
    status = _earned(run, item)
    if said == "RETRY":
        return said, "open", ""
    if said in ("ASK_USER", "FAIL"):
        return said, "open" if status == "skipped" else status, ""
    more = adds or len(run.open) > 1
    # A failure can be what a step was to find out, as when tests are run before a fix. It stays a failure.
    if status == "open" or (status == "failed" and not (said == "CONTINUE" and more)):
        wanted = (
            f" It was planned with {item.planned.tool}." if item.planned.tool and status == "open" else ""
        )
        return "RETRY", "open", f"No call that does this step has succeeded.{wanted}"
    if more:
        return "CONTINUE", status, "Steps of the plan are not done." if said == "FINAL" else ""
    if any(_still_failed(run, each) for each in run.plan):
        return "FAIL", status, "A step failed, and nothing made up for it."
    if not any(made.worked for made in run.history):
        return "FAIL", status, "The plan needed tools, and no call succeeded."
    return "FINAL", status, ""


def spent(run: Run, budgets: GuardedConfig) -> str:
    """The budget that keeps the executor from being asked again, or nothing."""
    if run.current.retries > budgets.retries:
        tries = counted(run.current.retries, "attempt")
        last = f" The last was turned down: {_quoted(run.objection)}" if run.objection else ""
        return f"Step {run.number(run.current)} was not done in {tries}.{last}"
    if len(run.history) >= budgets.calls:
        return f"I reached the limit of {counted(budgets.calls, 'call')}."
    if run.rounds >= budgets.rounds:
        return f"I reached the limit of {counted(budgets.rounds, 'round')}."
    return ""


def ending(run: Run) -> Ending:
    assert run.outcome
    endings: dict[str, Ending] = {"FAIL": "failed", "BUDGET": "over_budget"}
    return endings.get(run.outcome.verdict, "finished")


def framed(run: Run, words: str) -> str:
    """The voice's words, with what the record says wherever that is less than success."""
    assert run.outcome
    if ending(run) == "finished":
        left = [item for item in run.plan if item.status != "done"]
        left = [item for item in left if item.status != "failed" or _still_failed(run, item)]
        # A step that a later plan took over is accounted for there.
        done = {item.planned.text for item in run.plan if item.status == "done"}
        parts = [words, _account(run, [item for item in left if item.planned.text not in done])]
    else:
        parts = [f"I did not finish this. {run.outcome.reason}".strip(), _account(run, run.plan), words]
    return "\n\n".join(filter(None, parts))


def _earned(run: Run, item: Item) -> Status:
    calls = [made for made in run.calls_for(item) if not only_prepares(made)]
    planned = item.planned
    # Reading is not writing, and looking at a failure does not mend it.
    if planned.changes or (not planned.tool and any(made.decision.changes for made in calls)):
        calls = [made for made in calls if made.decision.changes or made.decision.tool == planned.tool]
    # Nor does work in the sandbox publish anything, or set a reminder.
    if planned.beyond:
        calls = [m for m in calls if m.decision.beyond == planned.beyond or m.decision.tool == planned.tool]
    if calls:
        return "done" if calls[-1].worked else "failed"
    return "open" if planned.tool else "skipped"


def _still_failed(run: Run, item: Item) -> bool:
    """Unless the same call has worked since."""
    if item.status != "failed":
        return False
    *_, failure = (made for made in run.calls_for(item) if not made.worked)
    *_, newest = (made for made in run.history if made.decision.fingerprint == failure.decision.fingerprint)
    return not newest.worked


def _account(run: Run, items: list[Item]) -> str:
    lines = []
    for item in items:
        line = f"- {_LABELS[item.status]}: {item.planned.text}"
        failures = [made for made in run.calls_for(item) if not made.worked]
        if item.status != "done" and failures and (result := failures[-1].state.result):
            line += f" ({_quoted(f'{failures[-1].decision.tool}: {result.content}')})"
        lines.append(line)
    return "\n".join(lines)


def _quoted(error: str) -> str:
    """In a code span, as a tool's words must not be rendered with the reply."""
    line = " ".join(clip(error, _ERROR_CHARACTERS).replace("`", "'").split())
    return f"`{line}`" if line else ""
