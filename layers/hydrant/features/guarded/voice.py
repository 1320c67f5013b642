"""What the voice is asked for, and what a chat sees of it while it writes."""

from dataclasses import replace

from hydrant.agent.requesting import Listener
from hydrant.agent.work import Work
from hydrant.domain.transcript import ModelReply, ToolCall
from hydrant.features.guarded import replies
from hydrant.features.guarded.run import Run

SILENCE = ToolCall("", "stay_silent", "{}")

_TASKS = {
    "CHAT": "Write the reply. No tool is used for it beyond any calls shown above.",
    "FINAL": "The work is over. Write the reply from the results.",
    "ASK_USER": "The work waits for the user. Say what is done so far, and ask them what is open.",
}
_UNFINISHED = (
    "The work is NOT finished, and the user is told so. Add what was found out, and what would help."
)
_OR_SILENCE = f'If nothing needs their attention, write only {{"tool": "{SILENCE.name}"}}.'


def task(run: Run, may_be_silent: bool) -> str:
    assert run.outcome
    reason = f"The reason: {run.outcome.reason}" if run.outcome.reason else ""
    parts = _TASKS.get(run.outcome.verdict, _UNFINISHED), reason, _OR_SILENCE if may_be_silent else ""
    return " ".join(filter(None, parts))


def keeps_silent(reply: ModelReply) -> bool:
    """Only if that call is all that it says."""
    try:
        call = replies.call(reply)
    except replies.Unreadable:
        return False
    bare = replies.spoken(reply.message.text).removeprefix("```json").strip("` \n")
    alone = not bare or (bare[0], bare[-1]) == ("{", "}")
    return alone and isinstance(call, ToolCall) and call.name == SILENCE.name


def without_thoughts(work: Work) -> Work:
    return replace(work, listener=_AfterThoughts(work.listener))


class _AfterThoughts:
    """Holds a reply back for as long as it may be a thought in tags."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._held: str | None = ""

    def text(self, session: str, delta: str) -> None:
        if self._held is not None:
            self._held = (self._held + delta).lstrip()
            if any(tag.startswith(self._held) for tag in replies.THINKING):
                return
            if self._held.startswith(replies.THINKING):
                end = replies.THOUGHT_ENDS.search(self._held)
                if not (delta := self._held[end.end() :].lstrip() if end else ""):
                    return
            else:
                delta = self._held
            self._held = None
        self._listener.text(session, delta)

    def retracted(self, session: str) -> None:
        self._held = ""
        self._listener.retracted(session)
