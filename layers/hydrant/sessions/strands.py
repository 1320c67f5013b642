"""Sorts a journal's entries by the request that they belong to, so that one can go and the rest stay."""

import bisect
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from hydrant.domain import events as ev
from hydrant.domain.inbox import Alarm, Command, Message, Request, Results, Stop
from hydrant.domain.sessions import derived_id
from hydrant.sessions.alarms import origin_of


@dataclass(eq=False)
class Strand:
    """A request with all that came of it, such as its reminders, or an alarm that no request set."""

    request: Request | None = None  # without its text
    seqs: list[int] = field(default_factory=list)
    last_at: float = 0
    calls: dict[str, tuple[str, str]] = field(default_factory=dict)  # by id, the key and the tool
    quoted_in: list[int] = field(default_factory=list)  # entries of other turns that repeat it


class Strands:
    def __init__(self, session: str) -> None:
        self._session = session
        self.end = 0
        self.by_id: dict[str, Strand] = defaultdict(Strand)
        self.frame: list[int] = []  # entries that shape the session and belong to no request
        self.remarks: dict[str, list[int]] = defaultdict(list)  # denials and quotes, by whose words
        self._summaries: dict[int, int] = {}  # by seq, the first entry that each may quote
        self._shown: set[int] = set()  # entries whose words a model may have been sent
        self._callers: dict[str, Strand] = {}  # by a call's id, which is also that of an alarm that it sets
        self._owners: dict[str, Strand] = {}  # by the seq of a model's answer or of a reply
        self._askers: dict[str, Strand] = {}  # by approval
        self._current = self._command = self.by_id[""]
        self._rang: Strand | None = None
        self._noted: list[Strand] = []
        self._denial = ev.ApprovalSettled("", "deny")

    def summaries_of(self, seqs: Iterable[int]) -> list[int]:
        """The summaries that may hold words of those entries. Each builds on the one before."""
        words = sorted(self._shown.intersection(seqs))
        return [
            seq
            for seq, since in self._summaries.items()
            if bisect.bisect_left(words, since) < bisect.bisect_left(words, seq)
        ]

    def add(self, entry: ev.Entry) -> None:
        self.end, event = entry.seq, entry.event
        match event:
            case ev.Blank() | ev.Erased():
                return
            case ev.Compacted(since=since):
                self._summaries[entry.seq] = since
                self.frame.append(entry.seq)
                return
            case (
                ev.Received(item=Message())
                | ev.TurnStarted()
                | ev.ModelReplied()
                | ev.ToolFinished()
                | ev.Briefed()
            ):
                self._shown.add(entry.seq)
            case (
                ev.EpochStarted()
                | ev.MediaLeftOut()
                | ev.ModelRested()
                | ev.Halted()
                | ev.Resumed()
                | ev.SettingChanged()
                | ev.Received(item=Stop())
            ):
                self.frame.append(entry.seq)
                return
        strand = self._strand_of(event)
        strand.seqs.append(entry.seq)
        strand.last_at = entry.at
        self._follow(entry.seq, event, strand)
        self._rang = strand if isinstance(event, ev.AlarmRang) else None

    def _strand_of(self, event: ev.Event) -> Strand:
        match event:
            case ev.Received(item=Alarm(id=alarm)) | ev.AlarmRang(alarm=alarm):
                return self._callers.get(origin_of(alarm)) or self.by_id[origin_of(alarm)]
            case ev.Received(item=Results(results=[result, *_])) | ev.ToolFinished(result=result):
                return self._owners.get(result.call.partition(".")[0]) or self.by_id[""]
            case ev.Received(item=Request(id=turn)):
                return self.by_id[turn]
            case ev.Reply(turn=""):
                return self._rang or self._current
            case ev.DryRunSet() | ev.FormShown() | ev.Noted():
                return self._command
            case ev.PartSent() | ev.DeliveryDeferred() | ev.DeliveryFailed():
                return self._owners.get(str(event.reply)) or self.by_id[""]
        return self.by_id[named] if (named := getattr(event, "turn", "")) else self._current

    def _follow(self, seq: int, event: ev.Event, strand: Strand) -> None:
        match event:
            case ev.Received(item=Request() as request):
                strand.request = replace(request, text="")
                self._command = strand if isinstance(request, Command) else self._command
            case ev.Briefed(quotes=quotes):
                for person in quotes:
                    self.remarks[person].append(seq)
            case ev.TurnStarted(quotes=quotes):
                for person in quotes:
                    self.remarks[person].append(seq)
                for noted in self._noted:
                    noted.quoted_in.append(seq)
                keeps_news = isinstance(strand.request, Message) and strand.request.stage
                self._current, self._noted = strand, self._noted if keeps_news else []
            case ev.ModelReplied():
                self._current = self._owners[str(seq)] = strand
            case ev.ToolStarted(call=key, tool=tool) if strand.request:
                call = derived_id(self._session, strand.request.id, key)  # as `Call.id`
                strand.calls[call], self._callers[call] = (key, tool), strand
            case ev.Reply():
                self._owners[str(seq)] = strand
                self._noted += [] if event.turn and not event.source else [strand]
                if event.sender and not strand.request:
                    strand.request = Request(event.turn, "", event.sender)
                # A question is put again to whoever writes while it is open.
                if (
                    event.approval
                    and (asker := self._askers.setdefault(event.approval, strand)) is not strand
                ):
                    asker.quoted_in.append(seq)
            case ev.DeliveryFailed():
                self._noted.append(strand)
            case ev.ApprovalSettled(reason=reason) if reason:
                self._denial = event
                self.remarks[event.by].append(seq)
            case ev.ToolFinished(withheld="refused") if reason := self._denial.reason:
                if event.result.content.endswith(reason):
                    self.remarks[self._denial.by].append(seq)
