"""A turn at the point where a model is to be asked, and the ways to ask one."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from hydrant.agent import prompt
from hydrant.agent.asking import Asking
from hydrant.agent.budget_meter import Meter, Settling
from hydrant.agent.catalogue import Catalogue
from hydrant.agent.hooks import Moment
from hydrant.agent.journal import Journal
from hydrant.agent.outcomes import Ended, conclusion
from hydrant.agent.requesting import Listener, Requester
from hydrant.agent.spending import Spend
from hydrant.config.schema import ModelConfig
from hydrant.domain import events as ev
from hydrant.domain.sessions import derived_id
from hydrant.domain.transcript import ModelReply, Usage
from hydrant.ports.models import Model, ModelRequest


@dataclass(frozen=True)
class Work(Moment):
    journal: Journal
    catalogue: Catalogue
    model: ModelConfig  # the turn's own
    deadline: float
    listener: Listener
    clients: Callable[[ModelConfig], Awaitable[Model]]
    settling: Settling
    persona: str

    async def ask(self) -> Ended | None:
        """The plain step: send the transcript and record the reply. None if the turn goes on."""
        epoch = self.epoch()
        requester = await self._requester(self.model, self.listener)
        reply = await Asking(requester, self.journal).ask(self.turn, epoch, self.deadline)
        return conclusion(reply, requester.meter.lowered_by)

    async def consult(
        self, purpose: str, request: ModelRequest, model: ModelConfig, *, shown: bool = False
    ) -> ModelReply:
        """Ask beside the transcript. Only what it cost is recorded. `shown` streams the text to the chat."""
        requester, began = await self._requester(model, self.listener if shown else None), time.monotonic()
        try:
            reply, spent = await requester.send(request, self.deadline, Usage())
        finally:
            requester.meter.settle(Spend())
        seconds, cost = round(time.monotonic() - began, 3), requester.cost(spent)
        self.journal.record(
            ev.Consulted(self.turn.request.id, purpose, model.model, reply.usage, seconds, cost)
        )
        return reply

    def epoch(self) -> ev.EpochStarted:
        """A new model starts an epoch at once; a new prefix, as after an upgrade, between turns."""
        model, epoch = self.model, self.state.epoch
        name = f"{model.provider}/{model.model}/{derived_id(model.base_url or '')[:8]}"
        keep_from = max(epoch.keep_from if epoch else 0, self.state.reset_at)
        wanted = ev.EpochStarted(name, prompt.system_for(self.persona), self.catalogue.prefix, keep_from)
        if epoch and epoch.model == name and (self.turn.steps or epoch == wanted):
            return epoch
        self.journal.record(wanted)
        return wanted

    async def _requester(self, model: ModelConfig, listener: Listener | None) -> Requester:
        meter = Meter(self.services, self.settling, self.journal, self.turn.request, model)
        blobs = self.services.backend.blobs
        return Requester(await self.clients(model), model, self.journal, meter, listener, blobs)
