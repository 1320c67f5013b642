"""Passes an action to the browser program in the sandbox, which takes it at most once."""

import json
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from hydrant.agent.context import Call, Output, Wait
from hydrant.agent.tools import Effect, Intent
from hydrant.domain.errors import ToolError
from hydrant.domain.redaction import holds_secret
from hydrant.domain.sessions import derived_id, root_of
from hydrant.domain.text import well_formed
from hydrant.sandbox import running

SECONDS = 150

Action = Literal[
    "open",
    "read",
    "click",
    "hover",
    "type",
    "select",
    "press",
    "back",
    "screenshot",
    "download",
    "upload",
    "switch",
    "close",
]
# An action needs one argument out of each of its groups.
_NEEDS = {
    "open": ("url or path",),
    "click": ("ref",),
    "hover": ("ref",),
    "type": ("ref", "text"),
    "select": ("ref", "text"),
    "press": ("text",),
    "download": ("ref or url",),
    "upload": ("ref", "path"),
    "switch": ("tab",),
}
_AFRESH = "The next call starts a new browser, with the same logins and no page open."


class _Answer(msgspec.Struct):
    text: str
    failed: bool
    image: bytes = b""


async def browser(
    call: Call,
    action: Action,
    url: Annotated[str, Meta(pattern="^https?://")] | None = None,
    ref: Annotated[str, Meta(pattern="^[a-z0-9]{1,20}$")] | None = None,
    text: str | None = None,
    path: Annotated[str, Meta(min_length=1)] | None = None,
    tab: Annotated[int, Meta(ge=0)] | None = None,
    start: Annotated[int, Meta(ge=0)] = 0,
    submit: bool = False,
    accept: bool = False,
) -> str | Output | Wait:
    """Browse, navigate or scrape a website in Chromium (Playwright), to log in to a site, fill a form or see
    a page that needs JavaScript. Actions give the page as a tree, whose refs (such as e7) name elements.
    Logins last. open(url or path; tab=0 for a new tab),
    read(start, text to find), click(ref), hover(ref), type(ref, text, submit), select(ref, text),
    press(text such as Enter or PageDown), back, screenshot(ref optional), download(ref or url),
    upload(ref, path), switch(tab), close. accept agrees to a dialog, and text answers it.
    """
    given = {"url": url, "ref": ref, "text": text, "path": path, "tab": tab}
    for group in _NEEDS.get(action, ()):
        if all(given[name] is None for name in group.split(" or ")):
            raise ToolError(f"{action} needs {group}.")
    if not call.state and any(holds_secret(each) for each in (url, text) if each):
        raise ToolError("Refused: the URL or the text holds a secret.")
    order = {**given, "action": action, "start": start, "submit": submit, "accept": accept}
    # Sessions that share a named workspace each have logins of their own.
    command = f'exec python3 "$HYDRANT_PROGRAMS/browser.py" {derived_id(root_of(call.session))[:12]}'
    message = json.dumps({**order, "who": derived_id(call.session)})
    job = running.Job(command, SECONDS, full=True, process="browser", message=message)
    finished = await running.run(call, job)
    return finished if isinstance(finished, Wait) else _outcome(finished, action)


def _outcome(finished: running.Finished, action: Action) -> str | Output:
    if finished.ending != "exited":
        why = "was cancelled" if finished.ending == "cancelled" else f"did not end within {SECONDS} s"
        raise ToolError(f"The action {why}. It may have happened, so check before you repeat it. {_AFRESH}")
    if finished.code:
        later = "" if finished.fresh else f"\nCheck the action's effect before you repeat it. {_AFRESH}"
        raise ToolError(f"The browser is not running. {finished.output.strip()[-2000:]}{later}")
    try:
        # The standard library lets half a surrogate pair through, which any page can hold.
        answer = msgspec.convert(json.loads(finished.output), _Answer)
    except (ValueError, RecursionError, msgspec.ValidationError):
        raise ToolError("The browser's answer was unreadable. Read the page to see where it is.") from None
    # Among what was printed is any warning that the workspace could not be saved.
    text = f"{well_formed(answer.text)}\n{finished.printed[-2000:]}".strip()
    if finished.fresh and action != "open":
        text = f"[The browser has just started. Earlier tabs are gone, and logins are kept.]\n{text}"
    if answer.failed:
        raise ToolError(text)
    return Output(text, (answer.image,)) if answer.image else text


def assess(path: str | None, **_: object) -> Intent:
    return Intent(Effect.WORKSPACE, paths=(path,) if path else ())
