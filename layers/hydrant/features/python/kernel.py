"""Talks to the session's own Python process, which is sandbox_image/programs/kernel.py."""

from typing import Annotated

import msgspec
from msgspec import Meta

from hydrant.agent.context import Call, Output, Wait
from hydrant.domain.errors import ToolError
from hydrant.domain.records import Record, encode
from hydrant.domain.sessions import derived_id
from hydrant.sandbox import programs, running

_COMMAND = 'exec python3 -u "$HYDRANT_PROGRAMS/kernel.py"'
_FRESH = "[A new Python process: nothing from earlier calls is defined.]"
_LOST = "Its variables and imports are gone. Files stay."


class Evaluated(Record, frozen=True):
    failed: bool
    images: tuple[bytes, ...]


async def python(call: Call, code: str, timeout: Annotated[int, Meta(gt=0)] | None = None) -> Output | Wait:
    """Run Python code in your sandbox, as in a notebook, to calculate, analyse data or plot a chart.
    Variables and imports last between calls. The last expression is shown, and matplotlib figures and PIL
    images come back as pictures. Install packages with pip in shell. timeout is in seconds.
    """
    seconds = running.seconds_for(call, timeout)
    name, message = f"python-{derived_id(call.session)}", encode({"code": code}).decode()
    job = running.Job(_COMMAND, seconds, full=programs.imports_full(code), process=name, message=message)
    finished = await running.run(call, job)
    if isinstance(finished, Wait):
        return finished
    lines = [_FRESH] if finished.fresh else []
    lines += [
        (finished.printed or running.NO_OUTPUT).rstrip() + await programs.advice(call, finished.printed)
    ]
    why = f"at its time limit of {seconds} s" if finished.ending == "timed_out" else "by a cancellation"
    if finished.code:
        end = f"ended with exit code {finished.code}" if finished.ending == "exited" else f"was killed {why}"
        raise ToolError("\n".join([*lines, f"[Python {end}. {_LOST}]"]))
    try:
        evaluated = msgspec.json.decode(finished.output, type=Evaluated)
    except (msgspec.DecodeError, RecursionError):
        raise ToolError("\n".join([*lines, "[Python's answer made no sense.]"])) from None
    if evaluated.failed:
        lines += [] if finished.ending == "exited" else [f"[Interrupted {why}. Variables are kept.]"]
        raise ToolError("\n".join(lines))
    return Output("\n".join(lines), evaluated.images)
