"""What each role is shown: one system text and one message of bounded size, with no tools or tool blocks."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from hydrant.agent import media, prompt
from hydrant.agent.catalogue import Skill
from hydrant.agent.tools import Tool
from hydrant.agent.work import Work
from hydrant.config.models import ModelConfig
from hydrant.domain.decisions import Role
from hydrant.domain.text import clip
from hydrant.domain.transcript import AssistantMessage, ToolResults, TranscriptMessage, UserMessage
from hydrant.features.guarded.run import Made, Run
from hydrant.ports.models import ModelRequest

_CHARACTERS_PER_TOKEN = 2  # which leaves room for the reply, and for code
_EARLIER_TURNS = 20
_MATCHES = 5
_NAMES_CHARACTERS = 2000
_LEAST = 120  # of a piece of text: its tags, and the note on what is left out
_DATA = re.compile(r"(<untrusted>\n.*?\n</untrusted>)", re.DOTALL)


@cache
def instructions(role: Role) -> str:
    folder = Path(__file__).parent / "prompts"
    return "\n".join((folder / f"{name}.md").read_text(encoding="utf-8") for name in (role, "data")).strip()


def request_for(work: Work, run: Run, role: Role, model: ModelConfig, room: int, task: str) -> ModelRequest:
    """`task` comes last, where a small model heeds it best."""
    system = instructions(role)
    if role == "voice" and work.persona:
        system += f"\n\nYour persona, from your owner:\n\n{work.persona}"
    if model.window:
        room = min(room, model.window * _CHARACTERS_PER_TOKEN - len(system))
    turn = work.turn
    shown = media.within_bounds(media.carried([turn], model), turn)
    said = [each for each in prompt.transcript([turn], math.inf, shown) if isinstance(each, UserMessage)]
    # Each with its weight in the sharing of room, and its parts.
    sections = {
        "Earlier in the conversation": (2, _earlier(work)),
        "Request": (4, [each.text for each in said]),
        "Notes": (3, _notes(work)),
        "Tools": (4, list(_tools(work, run, role))),
        "State": (2, list(_state(run))),
        "Earlier calls": (2, [_call(run, made) for made in run.history[:-1]]),
        "Newest call": (4, [_call(run, made) for made in run.history[-1:]]),
    }
    last = _objection(work, room // 8) if run.objection else ""
    last += prompt.inert(task)
    sizes = [(weight, sum(len(part) + 1 for part in parts)) for weight, parts in sections.values()]
    rooms = _shares(sizes, room - len(last) - sum(len(title) + 5 for title in sections))
    blocks = [
        f"# {title}\n{_within(parts, share)}"
        for (title, (_, parts)), share in zip(sections.items(), rooms, strict=True)
        if parts
    ]
    message = UserMessage("\n\n".join([*blocks, last]), tuple(m for each in said for m in each.media))
    return ModelRequest(system, (), [message])


def _objection(work: Work, room: int) -> str:
    _, decision = work.turn.decisions[-1]
    marked = prompt.as_data if decision.untrusted else prompt.inert
    return f"Your last reply was of no use. {marked(clip(decision.reason, room))}\n"


def length_of(request: ModelRequest) -> int:
    return sum(len(each.text) for each in request.messages if isinstance(each, UserMessage))


def _earlier(work: Work) -> list[str]:
    turns = [turn for turn in work.state.remembered if turn is not work.turn][-_EARLIER_TURNS:]
    return list(map(_as_text, prompt.transcript(turns, math.inf)))


def _notes(work: Work) -> list[str]:
    """What the plain loop says once and leaves in the transcript. The request's own are in its context."""
    current = (each for each in work.state.briefings if each.standing or each.turn == work.turn.request.id)
    newest = {each.about: each for each in current}.values()
    summary = prompt.transcript((), math.inf, (), work.state.summary)
    notes = [each.text for each in newest if each not in work.turn.briefed]
    return [*(each.text for each in summary if isinstance(each, UserMessage)), *notes]


def _as_text(message: TranscriptMessage) -> str:
    if isinstance(message, ToolResults):
        return "\n".join(f"Result: {result.content}" for result in message.results)
    if isinstance(message, AssistantMessage):
        calls = (f"[called {call.name} with {call.arguments}]" for call in message.calls)
        return prompt.inert(" ".join(filter(None, ["Agent:", message.text, *calls])))
    return f"User: {message.text}"


def _tools(work: Work, run: Run, role: Role) -> Iterator[str]:
    """The most wanted come last, as the first are left out when room is short."""
    if role not in ("planner", "executor"):
        return
    tools = work.catalogue.tools
    step = run.current.planned if role == "executor" else None
    sought = step.text if step else " ".join(m.text[:2000] for m in work.turn.messages)
    # Where the plan has chosen a tool, fewer others are spelled out.
    chosen = bool(step and step.tool)
    matches = work.catalogue.search(sought)[: 2 if chosen else _MATCHES]
    names = [*_named(run, role), *(each.name for each in matches if isinstance(each, Tool))]
    names += ["find_tools"] if chosen else [name for name, tool in sorted(tools.items()) if tool.core]
    wanted = [tools[name] for name in dict.fromkeys(names) if name in tools]
    if others := ", ".join(sorted(tools.keys() - set(names))):
        yield f"Others: {clip(others, _NAMES_CHARACTERS)}"
    for skill in (each for each in matches if isinstance(each, Skill)):
        about = prompt.inert(clip(skill.description, 200))
        yield f'use_skill {{"name":"{skill.name}"}} loads a guide: {about}'
    for tool in reversed(wanted):
        about = f"{tool.description} {tool.spec.parameters}" if step else tool.description.partition(". ")[0]
        if not tool.given:
            yield f"{tool.name}: {prompt.inert(about)}"
        else:
            yield f"{tool.name}:\n{prompt.as_data(about)}" if tool.name in _named(run, role) else tool.name


def _named(run: Run, role: Role) -> list[str]:
    if role != "executor":
        return []
    step = run.current.planned
    return [step.tool, *re.findall(r"[\w-]+", f"{step.text} {run.advice}")]


def describes_outside_tool(work: Work, run: Run) -> bool:
    """Such a description is outside content, so the executor gets it only for a tool that its step names."""
    tools = work.catalogue.tools
    return any(tools[name].given for name in _named(run, "executor") if name in tools)


def _state(run: Run) -> Iterator[str]:
    if run.facts:  # they were drawn from tool output
        yield "Facts:\n" + prompt.as_data("\n".join(run.facts))
    if run.questions:
        yield prompt.inert(f"Open questions: {' '.join(run.questions)}")
    if run.plan:
        steps = (
            f"{number}. [{'dropped' if item.dropped else item.status}] {item.planned.text}"
            for number, item in enumerate(run.plan, 1)
        )
        yield prompt.inert("\n".join([f"Goal: {run.goal or 'as requested'}", "Plan:", *steps]))


def _call(run: Run, made: Made) -> str:
    result, call = made.state.result, made.state.call
    assert result
    fate = {"refused": "was refused", "dry_run": "was not made"}.get(made.state.withheld or "")
    fate = fate or ("succeeded" if made.worked else "FAILED")
    line = f"For step {run.number(made.item)}, {made.decision.tool} {clip(call.arguments, 600)} {fate}:"
    output = prompt.as_data(result.content) if result.untrusted else prompt.inert(result.content)
    return f"{prompt.inert(line)}\n{output}"


def _within(parts: Sequence[str], room: int) -> str:
    """The last parts, shortened. Data is shortened by itself and in its middle, so it keeps both tags."""
    kept: list[str] = []
    least = 0
    for part in reversed(parts):
        pieces = [piece for piece in _DATA.split(f"{part}\n") if piece]
        least += sum(min(len(piece), 3 * _LEAST) for piece in pieces)
        if kept and least > room:
            break
        kept[:0] = pieces
    rooms = _shares([(1, len(piece)) for piece in kept], room)
    return "".join(
        piece if len(piece) <= max(share, _LEAST) else clip(piece, max(share, _LEAST) - _LEAST // 3)
        for piece, share in zip(kept, rooms, strict=True)
    ).strip()


def _shares(wishes: Sequence[tuple[int, int]], room: int) -> list[int]:
    """From each one's weight and size. What the modest do not need goes to the others."""
    shares, weights = [0] * len(wishes), sum(weight for weight, _ in wishes)
    for at, (weight, size) in sorted(enumerate(wishes), key=lambda each: each[1][1] / each[1][0]):
        shares[at] = min(size, max(room, 0) * weight // weights)
        room, weights = room - shares[at], weights - weight
    return shares
