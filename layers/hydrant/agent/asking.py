"""Gets one reply from the model: the only place that retries, and that mends a history it refuses."""

import asyncio
import math
import random
import time
from collections.abc import Iterator, Sequence
from typing import Protocol

import msgspec

from hydrant.agent import media, spending
from hydrant.agent.budget_meter import LEAST_OUTPUT, Meter
from hydrant.agent.journal import Journal
from hydrant.agent.prompt import transcript
from hydrant.agent.spending import Size, Spend
from hydrant.agent.state import State
from hydrant.agent.turn import Turn
from hydrant.config.schema import ModelConfig
from hydrant.domain import events as ev
from hydrant.domain.records import encode
from hydrant.domain.redaction import StreamRedactor
from hydrant.domain.sessions import derived_id
from hydrant.domain.transcript import ModelReply, Usage
from hydrant.ports.blobs import Blobs
from hydrant.ports.models import Model, ModelError, ModelRequest, output_limit

ATTEMPTS = 5
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 60
_BYTES_PER_TOKEN = 4

_TRIMMED = "The model could not take this whole conversation, so its older part is left out from here on."


class Listener(Protocol):
    """Sees a reply as it is written. Nothing here is stored or certain."""

    def text(self, session: str, delta: str) -> None: ...

    def retracted(self, session: str) -> None:
        """The attempt failed, and its text is void."""


class Asking:
    def __init__(
        self,
        model: Model,
        config: ModelConfig,
        journal: Journal,
        meter: Meter,
        listener: Listener | None,
        blobs: Blobs,
    ) -> None:
        self._model = model
        self._config = config
        self._journal = journal
        self._meter = meter
        self._listener = listener
        self._blobs = blobs
        self._output = output_limit(config)
        self._overflowed = False

    async def ask(self, turn: Turn, epoch: ev.EpochStarted, deadline: float) -> ModelReply:
        """Record and return the next reply. A smaller history is kept only once the model has accepted it."""
        try:
            return await self._ask(turn, epoch, deadline)
        finally:
            self._meter.settle(Spend())  # what is still reserved paid only for attempts that were free

    async def _ask(self, turn: Turn, epoch: ev.EpochStarted, deadline: float) -> ModelReply:
        began = time.monotonic()
        error = ModelError("overflow", "it does not fit the model's context_window")
        carried = media.carried(self._journal.state.turns, self._config)
        wanted = media.within_bounds(carried, turn)
        for request, keep_from, shown in self._requests(
            self._journal.state, epoch, turn, set(carried), wanted
        ):
            if not self._fits(request):
                self._overflowed = True
                continue
            try:
                reply, spent = await self._with_retries(request, deadline)
            except ModelError as refusal:
                if refusal.failure not in ("rejected", "overflow"):
                    raise
                error = refusal
                self._output = output_limit(self._config)
                self._overflowed |= refusal.failure == "overflow"
                continue
            if keep_from is not None:
                self._journal.record(msgspec.structs.replace(epoch, keep_from=keep_from))
                if keep_from > epoch.keep_from:
                    self._journal.record(ev.Reply(_TRIMMED, turn.request.reply_to, turn.request.id))
            if left_out := carried.keys() - shown:
                self._leave_out(turn, left_out, str(error) if left_out & wanted else "too much at once")
            seconds = round(time.monotonic() - began, 3)
            cost = spent.micros / spending.MICROS if self._config.price else None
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

        def request(turns: Sequence[Turn], shown: set[int], native_after: float = math.inf) -> ModelRequest:
            key = derived_id(self._journal.session)
            return ModelRequest(epoch.system, epoch.tools, transcript(turns, native_after, shown), key)

        whole = request(state.turns, wanted, state.epoch_seq if wanted == carried else math.inf)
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
            for kept in sorted({len(turns) // 2, len(turns) // 8, 1} - {0, len(turns)}, reverse=True):
                yield request(turns[-kept:], shown), turns[-kept].received, shown

    def _fits(self, request: ModelRequest) -> bool:
        """Some servers cut a long prompt without a word, so a stated window is checked here first."""
        if not (window := self._config.context_window):
            return True
        room = window - (self._config.max_output_tokens or window // 8)
        room -= spending.media_tokens(request.messages)
        return spending.request_length(request) <= room * _BYTES_PER_TOKEN

    async def _with_retries(self, request: ModelRequest, deadline: float) -> tuple[ModelReply, Spend]:
        size = spending.size_of(request, _last_usage(self._journal.state))
        request = await media.with_bytes(request, self._blobs)
        attempt = 0
        while True:
            try:
                return await self._attempt(request, size, deadline)
            except ModelError as error:
                if self._listener:
                    self._listener.retracted(self._journal.session)
                # Nobody chose the default limit, and it is more than some models take.
                if error.blames_limit and not self._config.max_output_tokens and self._output > LEAST_OUTPUT:
                    self._output = max(self._output // 4, LEAST_OUTPUT)
                    continue
                pause = error.retry_after or FIRST_PAUSE * 2**attempt * random.uniform(0.75, 1.25)
                attempt += 1
                patience = min(LONGEST_PAUSE, deadline - time.time())
                if error.failure != "unavailable" or attempt == ATTEMPTS or pause > patience:
                    raise
            await asyncio.sleep(pause)

    async def _attempt(self, request: ModelRequest, size: Size, deadline: float) -> tuple[ModelReply, Spend]:
        committing = asyncio.create_task(self._journal.commit())
        try:
            limit = await self._meter.reserve(size, self._output, deadline)
        finally:
            await committing
        if self._meter.limited or limit != output_limit(self._config):
            request = msgspec.structs.replace(request, max_output_tokens=limit)
        price, began = self._config.price, time.monotonic()
        shown: list[str] = []
        try:
            reply = await self._stream(request, shown)
        except BaseException as error:  # a stop and a time-out too
            if not isinstance(error, ModelError) or error.billed:
                written, seconds = len(encode("".join(shown))), time.monotonic() - began
                self._meter.settle(spending.of_broken_call(price, size, limit, written, seconds))
            raise
        spent = spending.of_reply(price, reply, size, limit)
        await self._meter.conclude(spent)
        return reply, spent

    async def _stream(self, request: ModelRequest, shown: list[str]) -> ModelReply:
        if not (listener := self._listener):
            return await self._model.complete(request, shown.append)
        session, redactor = self._journal.session, StreamRedactor()

        def show(delta: str) -> None:
            shown.append(delta)
            listener.text(session, redactor.feed(delta))

        reply = await self._model.complete(request, show)
        listener.text(session, redactor.rest())
        return reply


def _last_usage(state: State) -> Usage:
    """That of the transcript's newest reply, if the prefix has not changed since."""
    steps = (turn.steps[-1] for turn in reversed(state.turns) if turn.steps and turn.ending != "rejected")
    step = next(steps, None)
    return step.reply.usage if step and step.seq > state.epoch_seq else Usage()
