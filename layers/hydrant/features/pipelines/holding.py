"""A run goes with the turn that began it. A saved pipeline goes with its author, or with its agent."""

from collections.abc import AsyncIterator, Mapping

from msgspec import structs

from hydrant.agent.context import Services
from hydrant.agent.registry import Turns
from hydrant.domain.sessions import agent_of
from hydrant.features.pipelines import runs
from hydrant.features.pipelines.tools import run_pipeline
from hydrant.ports.table import Delete
from hydrant.sessions import pipelines
from hydrant.sessions.lineup import stored_lineup


async def export(services: Services, session: str) -> AsyncIterator[Mapping[str, object]]:
    for run in map(runs.read, await services.backend.table.query(runs.key(session).pk)):
        if run and run.session == session:
            yield {"run": run.id, "name": run.name, "steps": run.steps, "inputs": run.inputs}
    for saved in (await pipelines.stored(services, agent_of(session))).values():
        if saved.session == session:
            yield structs.asdict(saved)


async def export_agent(services: Services, agent: str) -> AsyncIterator[Mapping[str, object]]:
    for saved in (await pipelines.stored(services, agent)).values():
        yield structs.asdict(saved)


async def forget_turns(services: Services, session: str, turns: Turns) -> None:
    for call in (call for call, tool in turns.calls.items() if tool == run_pipeline.__name__):
        await services.backend.table.write(Delete(runs.key(session, call)))


async def forget_person(services: Services, identities: frozenset[str]) -> None:
    table = services.backend.table
    for agent in (await stored_lineup(table).read()).over(services.config).agent_names:
        for row in await table.query(pipelines.key(agent).pk):
            if row.get("person") in identities:
                await table.write(Delete(pipelines.key(agent, row["sk"])))


async def forget_agent(services: Services, agent: str) -> None:
    table = services.backend.table
    for row in await table.query(pipelines.key(agent).pk):
        await table.write(Delete(pipelines.key(agent, row["sk"])))
