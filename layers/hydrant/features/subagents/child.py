"""A sub-agent's side: what it is told as it starts, and where its last reply goes."""

import time
from collections.abc import Sequence

from hydrant.agent.context import Services
from hydrant.agent.hooks import Moment
from hydrant.domain.events import Ending
from hydrant.domain.inbox import Address
from hydrant.ports.channels import Part
from hydrant.sessions.tasks import ending, rows

_PROGRESS = 'In a long task, say how far you are with use_tool report_progress {"text":"…"}.'
_STATES: dict[Ending, rows.State] = {"finished": "done", "stopped": "cancelled"}


async def briefing(moment: Moment) -> str:
    assignment = moment.turn.request.assignment
    return f"{assignment.guidance} {_PROGRESS}".lstrip() if assignment else ""


class ParentChannel:
    def __init__(self, services: Services) -> None:
        self._services = services

    def split(self, text: str, markdown: bool = False) -> Sequence[str]:
        return [text]

    async def send(self, to: Address, part: Part) -> None:
        if not (outcome := part.reply.ending) or part.index:
            return
        if task := await rows.find(self._services.backend.table, to.chat, to.thread):
            if outcome != "finished" and time.time() >= task.started / 1000 + task.seconds:
                await ending.end(self._services, task, "timed out", fault=ending.LATE)
            else:
                await ending.end(self._services, task, _STATES.get(outcome, "failed"), answer=part.seq)

    async def close(self) -> None:
        """There is no connection."""
