"""Folds a journal's entries into what was asked and answered, as passages."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from hydrant.domain import events as ev
from hydrant.domain.inbox import Message
from hydrant.domain.sessions import derived_id
from hydrant.domain.text import split
from hydrant.memories import TURNS
from hydrant.memories.audience import Audience
from hydrant.memories.store import TURN, name_of
from hydrant.retrieval.passages import Passage
from hydrant.retrieval.scopes import Scope

_PIECE = 1500
# No turn stays open for this long, so the entry that ended it must be lost.
_OPEN_SECONDS = 14 * 86_400
# A request to forget a thing names it.
_FORGETTING = "forget_memory"


@dataclass
class _Open:
    seq: int
    at: float
    message: Message
    spoken: list[str] = field(default_factory=list)
    joined: "list[_Open]" = field(default_factory=list)
    is_left_out: bool = False


class Exchanges:
    def __init__(self, session: str, after: int, marked: bool) -> None:
        """Without `marked`, the session had read no outside content at any of the entries that follow."""
        self._session = session
        self._marked = marked
        self._end = after
        self._open: dict[str, _Open] = {}
        self._current = ""
        self.ready: dict[Scope, list[Passage]] = defaultdict(list)

    @property
    def done(self) -> int:
        """The seq up to which no entry is needed again, once what is ready is stored."""
        return min((each.seq - 1 for each in self._open.values()), default=self._end)

    def add(self, entry: ev.Entry) -> None:
        self._end = entry.seq
        match entry.event:
            case ev.Received(item=Message() as message):
                self._open = {name: o for name, o in self._open.items() if o.at > entry.at - _OPEN_SECONDS}
                if not message.call and not message.stage:
                    self._open[message.id] = _Open(entry.seq, entry.at, message)
            case ev.TurnStarted(turn):
                self._current = turn
            case ev.Steered(turn, joining) if turn in self._open and joining in self._open:
                self._open[turn].joined.append(self._open[joining])
            case ev.Attached(turn, index, text=text, call="") if turn in self._open:
                self._open[turn].spoken += [text] if self._open[turn].message.is_spoken(index) else []
            case ev.ToolStarted(tool=tool) if tool == _FORGETTING and self._current in self._open:
                self._open[self._current].is_left_out = True
            case ev.Reply(turn=turn, ending=ending, text=text) if ending and self._leads(turn):
                self._close(self._open[turn], entry, text if ending == "finished" else "")
            case ev.TurnEnded(turn) if self._leads(turn):
                self._close(self._open[turn], entry, "")

    def _leads(self, turn: str) -> bool:
        """A message that joined another ends with that one."""
        joined = (each.message.id for other in self._open.values() for each in other.joined)
        return turn in self._open and turn not in joined

    def _close(self, turn: _Open, entry: ev.Entry, answer: str) -> None:
        for each in (turn, *turn.joined):
            self._open.pop(each.message.id, None)
        if turn.is_left_out:
            return
        for each in (turn, *turn.joined):
            audience = Audience.of(self._session, each.message)
            speaker = audience.speaker or audience.person
            self._keep(audience, speaker, "\n".join([each.message.text, *each.spoken]), each.at, "asked")
        audience = replace(Audience.of(self._session, turn.message), marked=self._marked)
        self._keep(audience, "assistant", answer, entry.at, "answered")

    def _keep(self, audience: Audience, speaker: str, text: str, at: float, side: str) -> None:
        scope, thread = audience.own.on(TURNS), derived_id(self._session)[:12]
        for order, piece in enumerate(split(text, _PIECE)):
            name, meta = name_of(scope, self._session, audience.turn, side, str(order)), audience.source
            passage = Passage(
                name, piece, at, TURN, "", thread, order, speaker, audience.tags, meta | {"side": side}
            )
            self.ready[scope].append(passage)
