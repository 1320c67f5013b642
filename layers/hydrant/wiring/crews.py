"""The one place where an agent's own settings are applied, for all that runs in its sessions."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import cache, partial

import msgspec

from hydrant.agent.context import Services
from hydrant.agent.media import Desk
from hydrant.agent.shelves import Builder, Shelves
from hydrant.config.models import ModelConfig
from hydrant.config.schema import Config
from hydrant.domain.errors import HydrantError
from hydrant.domain.inbox import Address
from hydrant.domain.sessions import agent_of
from hydrant.features.skills import stored
from hydrant.ports.channels import Channel, Refused
from hydrant.ports.models import Model
from hydrant.sessions import personas, stocks
from hydrant.sessions.delivery import Channels
from hydrant.sessions.lineup import Lineup, stored_lineup
from hydrant.sessions.roster import stored_roster
from hydrant.sessions.shift import Crew


class Crews:
    def __init__(
        self,
        common: Crew,
        channel: Callable[[Services, Address], Awaitable[Channel]],
        media: Callable[[Services, Channels], Desk],
        builders: Mapping[str, Builder],
    ) -> None:
        self._common = common
        self._channel = channel
        self._media = media
        self._table = common.loop.services.backend.table
        self._shelves = cache(lambda agent: Shelves(self._table, agent, builders))
        self._kept: dict[str, tuple[tuple[Lineup, str, frozenset[str], stored.Listing], Crew]] = {}

    async def of(self, session: str) -> Crew:
        """As the table has it now, in one round trip that callers make alongside another."""
        agent = agent_of(session)
        read = await asyncio.gather(
            stored_lineup(self._table).read(),
            personas.read(self._table, agent),
            stocks.read(self._table, agent),
            stored.read(self._table, agent),
            self._restock(agent),
        )
        found = read[:-1]
        if agent not in self._kept or self._kept[agent][0] != found:
            self._kept[agent] = found, self._build(agent, *found)
        return self._kept[agent][1]

    async def _restock(self, agent: str) -> None:
        await self._shelves(agent).catch_up()

    def _build(
        self, agent: str, lineup: Lineup, persona: str, stocked: frozenset[str], skills: stored.Listing
    ) -> Crew:
        loop = self._common.loop
        config: Config = lineup.over(loop.services.config).for_agent(agent)
        services, own = (
            replace(loop.services, config=config, as_written=loop.services.config, stocked=stocked),
            config.agent(agent),
        )
        services = replace(services, restock=self._restock)
        channels = partial(self._own_channel, services, lineup, agent)
        catalogue = loop.catalogue.beneath(self._shelves(agent))
        if skills.versions:
            catalogue = catalogue.beneath(stored.source(services.backend.blobs, agent, skills))
        loop = replace(
            loop,
            services=services,
            catalogue=catalogue.limited(own.tools.allows) if own.tools.are_limited else catalogue,
            media=partial(self._media, services, channels),
            persona=persona or own.persona,
        )
        if agent not in config.agent_names:
            # What was left waiting for it must not run with the deployment's defaults.
            loop = replace(
                loop, catalogue=loop.catalogue.limited(lambda _: False), model=partial(_gone, agent)
            )
        return replace(self._common, loop=loop, channels=channels)

    async def _own_channel(self, services: Services, lineup: Lineup, agent: str, to: Address) -> Channel:
        if not lineup.may_write(services.config, agent, to):
            # A group that became a supergroup is bound under its first id.
            former = (await stored_roster(self._table).read()).former.get(f"telegram:{to.chat}", "")
            was = msgspec.structs.replace(to, chat=former.removeprefix("telegram:"))
            if not lineup.may_write(services.config, agent, was):
                raise Refused(f"That chat is not one of the agent {agent}'s own")
        return await self._channel(services, to)


async def _gone(agent: str, _: ModelConfig) -> Model:
    raise HydrantError(f"The agent {agent} no longer exists.")
