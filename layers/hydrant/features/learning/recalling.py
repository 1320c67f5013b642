"""What was learned when an error came before."""

from collections.abc import Sequence

from hydrant.agent.prompt import as_data
from hydrant.agent.work import Work
from hydrant.domain import events as ev
from hydrant.features.learning.lessons import Lessons

_MOST = 3
_BYTES_PER_TOKEN = 3


async def on_errors(work: Work, topics: Sequence[str]) -> list[ev.Briefed]:
    """Each once, for as long as the model sees it. All of a turn's stay within `memory.tokens`."""
    turn, told = work.turn, {(each.about, each.version) for each in work.state.briefings}
    spent = sum(len(each.text.encode()) for each in turn.briefings if each.about.startswith("lesson:"))
    room = work.services.config.memory.tokens * _BYTES_PER_TOKEN - spent
    lessons, events = Lessons(work.services, work.session, turn.request), []
    for lesson in await lessons.newest(_MOST, topics):
        about, version = f"lesson:{lesson.passage.id}", str(lesson.passage.at)
        text = f"Hydrant: this error has come before.\n{as_data(lesson.passage.text)}"
        if (about, version) not in told and (room := room - len(text.encode())) >= 0:
            marked, author = lessons.memories.is_outside(lesson), lesson.passage.meta["by"]
            events.append(ev.Briefed(turn.request.id, text, about, version, marked, quotes=(author,)))
    return events
