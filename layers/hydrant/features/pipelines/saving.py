"""Saving, reading and deleting an agent's pipelines. The tools and the command share these rules."""

import msgspec

from hydrant.agent.context import Services
from hydrant.domain.errors import HydrantError
from hydrant.domain.inbox import Request
from hydrant.domain.pipelines import Graph
from hydrant.domain.records import encode, stamp
from hydrant.domain.redaction import redact
from hydrant.domain.sessions import checked_name
from hydrant.domain.text import counted
from hydrant.ports.table import AnyOf, Condition, ConditionFailed, Delete, Equals, Missing, Put
from hydrant.sessions import pipelines
from hydrant.sessions.pipelines import Pipeline

MAX_SAVED = 50


async def save(services: Services, agent: str, request: Request, pipeline: Pipeline) -> None:
    name = checked_name(pipeline.name, "pipeline")
    Graph(pipeline.steps, pipeline.inputs)
    _refuse_declared(services, agent, name)
    others = (await pipelines.stored(services, agent)).keys() - {name}
    if len(others) >= MAX_SAVED:
        raise HydrantError(f"{MAX_SAVED} pipelines are saved already. Delete one first.")
    steps = tuple(msgspec.structs.replace(step, task=redact(step.task)) for step in pipeline.steps)
    clean = msgspec.structs.replace(pipeline, steps=steps, description=redact(pipeline.description))
    row = {**stamp(agent), "person": request.person, "data": encode(clean)}
    await _change(services, Put(pipelines.key(agent, name), row, when=_theirs(request)))


async def delete(services: Services, agent: str, request: Request, name: str) -> str:
    _refuse_declared(services, agent, name)
    await pipelines.named(services, agent, name)
    await _change(services, Delete(pipelines.key(agent, name), when=_theirs(request)))
    return f"The pipeline {name} is deleted. A schedule that names it will fail."


async def listing(services: Services, agent: str) -> str:
    saved = await pipelines.all_of(services, agent)
    return "\n".join(_heading(saved[name]) for name in sorted(saved)) or "No pipeline is saved."


def shown(pipeline: Pipeline) -> str:
    needs, blocks = Graph(pipeline.steps, pipeline.inputs).needs, [_heading(pipeline)]
    for step in pipeline.steps:
        facts = {"after": ", ".join(needs[step.name]), "role": step.role, "model": step.model}
        about = "; ".join(f"{label} {value}" for label, value in facts.items() if value)
        blocks.append(f"{step.name}{f' ({about})' if about else ''}:\n{step.task}")
    return "\n\n".join(blocks)


def _heading(pipeline: Pipeline) -> str:
    inputs = f", inputs: {', '.join(pipeline.inputs)}" if pipeline.inputs else ""
    source = "" if pipeline.author.person else ", from hydrant.yaml"
    about = f": {pipeline.description}" if pipeline.description else ""
    return f"{pipeline.name} ({counted(len(pipeline.steps), 'step')}{inputs}{source}){about}"


def _refuse_declared(services: Services, agent: str, name: str) -> None:
    if name in pipelines.declared(services, agent):
        raise HydrantError(f"The pipeline {name} is declared in hydrant.yaml, and can only be changed there.")


def _theirs(request: Request) -> Condition | None:
    """Part of the write, so that two people who save one name at once cannot overwrite each other."""
    own = (Equals("person", name) for name in dict.fromkeys((request.person, request.sender)))
    return None if request.rights.role == "owner" else AnyOf((Missing(), *own))


async def _change(services: Services, write: Put | Delete) -> None:
    try:
        await services.backend.table.write(write)
    except ConditionFailed:
        raise HydrantError(
            f"Somebody else saved the pipeline {write.key.sk}. Only they or an owner can change it."
        ) from None
