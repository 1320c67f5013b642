"""An agent's saved pipelines: those that the configuration declares, and those saved from a chat."""

import msgspec

from hydrant.agent.context import Services
from hydrant.domain.errors import HydrantError
from hydrant.domain.pipelines import Step
from hydrant.domain.records import FORMAT, Record, encode
from hydrant.domain.transcript import ToolCall
from hydrant.ports.table import Key, Row


class Pipeline(Record, frozen=True):
    name: str
    steps: tuple[Step, ...]
    inputs: tuple[str, ...] = ()
    description: str = ""
    person: str = ""  # who saved it; nobody, if the configuration declares it
    by_owner: bool = True  # and nobody else had talked to the agent that wrote it
    untrusted: bool = False  # that agent had read outside content

    def check_inputs(self, given: dict[str, str]) -> None:
        if given.keys() != set(self.inputs):
            takes = f"the inputs {', '.join(self.inputs)}" if self.inputs else "no inputs"
            got = ", ".join(given)[:200] or "none"
            raise HydrantError(f"The pipeline {self.name} takes {takes}, and was given {got}.")


def key(agent: str, name: str = "") -> Key:
    return Key(f"pipelines#{agent}", name)


def declared(services: Services, agent: str) -> dict[str, Pipeline]:
    own = services.config.agents.get(agent)
    return {
        name: Pipeline(name, section.as_steps(), section.inputs, section.description)
        for name, section in (own.pipelines if own else {}).items()
    }


async def stored(services: Services, agent: str) -> dict[str, Pipeline]:
    rows = await services.backend.table.query(key(agent).pk)
    return {found.name: found for found in map(_read, rows) if found}


async def all_of(services: Services, agent: str) -> dict[str, Pipeline]:
    return await stored(services, agent) | declared(services, agent)


async def named(services: Services, agent: str, name: str) -> Pipeline:
    """Raises `HydrantError` if there is none."""
    found = declared(services, agent).get(name)
    if not found and 0 < len(name) <= 64:
        found = _read(await services.backend.table.get(key(agent, name)) or {})
    if not found:
        known = ", ".join(sorted(await all_of(services, agent))) or "none"
        raise HydrantError(f"There is no saved pipeline {name[:80]!r}. Saved: {known}.")
    return found


def call_to(name: str, inputs: dict[str, str] | None = None) -> ToolCall:
    """For `Message.call`: runs a saved pipeline, and answers with what its last steps gave."""
    return run_call(name=name, inputs=inputs or {})


def run_call(**arguments: object) -> ToolCall:
    use = {"name": "run_pipeline", "arguments": {**arguments, "outputs": "final"}}
    return ToolCall("pipeline", "use_tool", encode(use).decode())


def _read(row: Row) -> Pipeline | None:
    try:
        return msgspec.json.decode(row["data"], type=Pipeline) if row.get("v") == FORMAT else None
    except msgspec.DecodeError:
        return None
