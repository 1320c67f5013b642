"""An agent's heartbeat: a checklist that it goes through now and then, as a declared job."""

import re
from typing import Annotated

from msgspec import Meta

from hydrant.config.schedules import DeclaredJob
from hydrant.config.sections import Amount, Name, Section, like

FILE = "HEARTBEAT.md"
MAX_CHECKLIST = 7000  # characters
Interval = Annotated[str, like(r"(\d{1,5} ?[smhdw] ?){1,3}", "an interval, such as 30m or 2h")]

_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
# Headings, ticked items, and lines with no word in them.
_NO_TASK = re.compile(r"\s*(#.*|[-*+] \[[xX]\].*|(\d+[.)])?[\W_]*)")
_TASK = "Go through this checklist. Write only about what needs attention now, and keep it short."


class Heartbeat(Section, frozen=True):
    every: Interval
    to: str
    checklist: Annotated[str, Meta(max_length=MAX_CHECKLIST)] = ""  # or the text of its HEARTBEAT.md
    hours: str = ""
    timezone: str = ""
    check: str = ""
    allow: tuple[str, ...] = ()
    model: Name = "fast"
    budget: Amount = "$0.50"

    @property
    def items(self) -> str:
        """Empty if there is nothing to do."""
        text = _COMMENT.sub("", self.checklist).strip()
        return "" if all(map(_NO_TASK.fullmatch, text.splitlines())) else text

    def job(self, agent: str) -> DeclaredJob:
        same = ("to", "hours", "timezone", "check", "allow", "model", "budget")
        return DeclaredJob(
            when=f"every {self.every}",
            agent=agent,
            prompt=f"{_TASK}\n\n{self.items}",
            silent=True,
            **{name: getattr(self, name) for name in same},
        )
