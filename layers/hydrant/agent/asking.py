"""Gets the next reply to a transcript, and mends a history that the model refuses."""

import math
import time
from collections.abc import Iterator, Sequence

import msgspec

from hydrant.agent import media, spending
from hydrant.agent.journal import Journal
from hydrant.agent.prompt import transcript
from hydrant.agent.requesting import Requester
from hydrant.agent.spending import Spend
from hydrant.agent.state import State
from hydrant.agent.turn import Turn
from hydrant.domain import events as ev
from hydrant.domain.sessions import derived_id
from hydrant.domain.transcript import ModelReply, Usage
from hydrant.ports.models import ModelError, ModelRequest

_BYTES_PER_TOKEN = 4

_TRIMMED = "The model could not take this whole conversation, so its older part is left out from here on."


class Asking:
    def __init__(self, requester: Requester, journal: Journal, may_shrink: bool = True) -> None:
        """Without `may_shrink` an overflow is raised at once, for a roomier model or a summary."""
        self._may_shrink = may_shrink
        self._requester = requester
        self._config = requester.config
        self._journal = journal
        self._overflowed = False

    async def ask(self, turn: Turn, epoch: ev.EpochStarted, deadline: float) -> ModelReply:
        """Record and return the next reply. A smaller history is kept only once the model has accepted it.

        So is an `epoch` that is not the journal's yet, which is how a model of a chain is tried.
        """
        try:
            return await self._ask(turn, epoch, deadline)
        finally:
            # What is still reserved paid only for attempts that were free.
            self._requester.meter.settle(Spend())

    async def _ask(self, turn: Turn, epoch: ev.EpochStarted, deadline: float) -> ModelReply:
        began = time.monotonic()
        error = ModelError("overflow", "it does not fit the model's context_window")
        carried = media.carried(self._journal.state.turns, self._config)
        wanted = media.within_bounds(carried, turn)
        for request, keep_from, shown in self._requests(
            self._journal.state, epoch, turn, set(carried), wanted
        ):
            if self._overflowed and not self._may_shrink:
                break
            if not self._fits(request):
                self._overflowed = True
                continue
            try:
                reply, spent = await self._requester.send(
                    request, deadline, last_usage(self._journal.state, epoch)
                )
            except ModelError as refusal:
                if refusal.failure not in ("rejected", "overflow"):
                    raise
                error = refusal
                self._overflowed |= refusal.failure == "overflow"
                continue
            if keep_from is None and epoch != self._journal.state.epoch:
                self._journal.record(epoch)
            if keep_from is not None:
                self._journal.record(msgspec.structs.replace(epoch, keep_from=keep_from))
                if keep_from > epoch.keep_from:
                    self._journal.record(ev.Reply(_TRIMMED, turn.request.reply_to, turn.request.id))
            if left_out := carried.keys() - shown:
                self._leave_out(turn, left_out, str(error) if left_out & wanted else "too much at once")
            seconds = round(time.monotonic() - began, 3)
            cost = self._requester.cost(spent)
            self._journal.record(ev.ModelReplied(turn.request.id, self._config.model, reply, seconds, cost))
            return reply
        raise error

    def _leave_out(self, turn: Turn, entries: set[int], reason: str) -> None:
        self._journal.record(ev.MediaLeftOut(tuple(sorted(entries))))
        left_out = (event for seq, event in turn.attached.items() if seq in entries)
        if names := [event.name for event in left_out if not event.text and not event.call]:
            notice = f"The model could not take {', '.join(names)} ({reason.rstrip('.')})."
            self._journal.record(ev.Reply(notice, turn.request.reply_to, turn.request.id))

    def _requests(
        self, state: State, epoch: ev.EpochStarted, turn: Turn, carried: set[int], wanted: set[int]
    ) -> Iterator[tuple[ModelRequest, int | None, set[int]]]:
        """The request as it stands, then ever plainer ones.

        Each comes with the `keep_from` of its new epoch, and the entries whose images and PDFs it carries.
        """

        def request(
            turns: Sequence[Turn], shown: set[int], native_after: float = math.inf, keep_from: int = 0
        ) -> ModelRequest:
            messages = transcript(turns, native_after, shown, state.summary_from(keep_from))
            return ModelRequest(epoch.system, epoch.tools, messages, derived_id(self._journal.session))

        unchanged = wanted == carried and epoch == state.epoch
        whole = request(state.turns, wanted, state.epoch_seq if unchanged else math.inf)
        yield whole, None, wanted
        if (plain := request(state.turns, wanted)) != whole:
            yield plain, epoch.keep_from, wanted
        new = {seq for seq in wanted & turn.attached.keys() if seq > turn.answered}
        tried = [wanted]
        if not self._overflowed:
            # Gateways sometimes refuse a sound request, and one such refusal must not cost any history.
            yield plain, None if plain == whole else epoch.keep_from, wanted
            for shown in wanted - new, set[int]():
                if shown not in tried:
                    tried.append(shown)
                    yield request(state.turns, shown), None, shown
        turns = [each for each in state.turns if each.ending != "rejected"]
        # Older media go before older words, and what was just sent goes last.
        own = wanted & turn.attached.keys()
        for shown in (own, set()) if own else (own,):
            if shown not in tried:
                yield request(turns, shown), None, shown
            for kept in sorted({len(turns) // 2, len(turns) // 8, 1} - {0}, reverse=True):
                cut = turns[-kept].received
                if kept < len(turns) or state.summary_from(cut) != state.summary:
                    yield request(turns[-kept:], shown, keep_from=cut), cut, shown

    def _fits(self, request: ModelRequest) -> bool:
        """Some servers cut a long prompt without a word, so a stated window is checked here first."""
        if not (window := self._config.context_window):
            return True
        room = window - (self._config.max_output_tokens or window // 8)
        room -= spending.media_tokens(request.messages)
        return spending.request_length(request) <= room * _BYTES_PER_TOKEN


def last_usage(state: State, epoch: ev.EpochStarted) -> Usage:
    """That of the transcript's newest reply, if the prefix has not changed since."""
    steps = (turn.steps[-1] for turn in reversed(state.turns) if turn.steps and turn.ending != "rejected")
    step = next(steps, None)
    return step.reply.usage if step and step.seq > state.epoch_seq and epoch == state.epoch else Usage()
