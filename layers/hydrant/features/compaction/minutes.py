"""What leaves the transcript, as plain text, which any model takes with no tools declared."""

import math
import re
from collections.abc import Iterator

from hydrant.agent import prompt
from hydrant.agent.state import State
from hydrant.agent.turn import Turn
from hydrant.domain.text import clip
from hydrant.domain.transcript import AssistantMessage, ToolResults, TranscriptMessage
from hydrant.features.compaction.gauge import Cut

_ENDINGS = {
    "finished": "FINISHED",
    "stopped": "STOPPED by the user",
    "over_budget": "ENDED at a limit",
    "failed": "FAILED",
    None: "IN PROGRESS",
}
_RESULT_BYTES = 8000
_EXCERPT_BYTES = 200
_HEADING = re.compile(r"^(?=[ \t]*#)", re.MULTILINE)  # which could pass for another speaker's
_MOST_PIECES = 12


def pieces(state: State, cut: Cut, room: int) -> list[str]:
    """Each has about `room` bytes at most. Where that would make too many, long messages are cut shorter."""
    most = room // 2
    while len(made := list(_packed(state, cut, room, most))) > _MOST_PIECES and most > _EXCERPT_BYTES:
        most //= 2
    return made


def excerpts(state: State, cut: Cut) -> str:
    """The start and the end of each request and answer, for when no summary can be had."""
    lines = []
    for turn in [*cut.turns, *[cut.first_kept] * bool(cut.steps)]:
        steps = cut.steps if turn is cut.first_kept else turn.steps
        tools = dict.fromkeys(call.call.name for step in steps for call in step.calls if call.started)
        lines.append(f"{_who(turn)}, {_status(state, turn)}: {shortened(turn.request.text, _EXCERPT_BYTES)}")
        lines += [f"Tools used: {', '.join(tools)}"] if tools else []
        if steps and (answer := steps[-1].reply.message.text):
            lines.append(f"Assistant: {shortened(answer, _EXCERPT_BYTES)}")
    return "\n".join(lines)


def shortened(text: str, most: int) -> str:
    """To about `most` bytes. The cut could take a mark away, so a text that had one is marked as a whole."""
    if (size := len(text.encode())) <= most:
        return text
    short = clip(text, max(len(text) * most // size, 2))
    return prompt.as_data(short) if "<untrusted>" in text else short


def _packed(state: State, cut: Cut, room: int, most: int) -> Iterator[str]:
    """A piece that begins within a request repeats its heading, so that no word loses its speaker."""
    piece: list[str] = []
    size, last = 0, ""
    for heading, line in _lines(state, cut, most):
        if piece and size + len(line.encode()) > room:
            yield "\n".join(piece)
            piece, size, last = [], 0, ""
        added = [line] if heading == last else [heading, line]
        piece += added
        size, last = size + sum(len(each.encode()) + 1 for each in added), heading
    if piece:
        yield "\n".join(piece)


def _lines(state: State, cut: Cut, most: int) -> Iterator[tuple[str, str]]:
    leaving = {step.seq for step in cut.steps}
    for number, turn in enumerate([*cut.turns, *[cut.first_kept] * bool(cut.steps)], 1):
        heading = f"\n## Request {number}, from {_who(turn)}: {_status(state, turn)}"
        for step, messages in prompt.parts(turn, math.inf, ()):
            if not step or turn is not cut.first_kept or step.seq in leaving:
                for line in (line for message in messages for line in _flat(message, most)):
                    yield heading, _HEADING.sub("> ", line)


def _flat(message: TranscriptMessage, most: int) -> Iterator[str]:
    if isinstance(message, AssistantMessage):
        yield from [f"Assistant: {shortened(message.text, most)}"] if message.text else []
        for call in message.calls:
            yield f"Assistant calls {call.name}: {shortened(call.arguments, min(most, _RESULT_BYTES // 4))}"
    elif isinstance(message, ToolResults):
        for result in message.results:
            label = "Error" if result.is_error else "Result"
            yield f"{label}: {shortened(result.content, min(most, _RESULT_BYTES))}"
    else:
        yield f"User: {shortened(message.text, most)}"


def _who(turn: Turn) -> str:
    return f"{turn.request.person} ({turn.request.rights.role})"


def _status(state: State, turn: Turn) -> str:
    """A turn that was set aside looks finished, and comes again by itself."""
    if turn.ending == "finished" and turn.steps and turn.steps[-1].calls and not turn.request.call:
        again = (each for each in (*state.turns, *state.queue.values()) if each.since and each is not turn)
        if any(each.request.id == turn.request.id for each in again):
            return "RUNNING IN THE BACKGROUND, and not to be started again"
    return _ENDINGS[turn.ending]
