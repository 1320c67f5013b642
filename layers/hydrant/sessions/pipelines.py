"""An agent's saved pipelines: those that the configuration declares, and those saved from a chat."""

import msgspec
from msgspec.structs import replace

from hydrant.agent.context import Services
from hydrant.config.schema import Config
from hydrant.domain.errors import HydrantError
from hydrant.domain.inbox import Message, Role
from hydrant.domain.pipelines import Step
from hydrant.domain.records import FORMAT, Record, encode
from hydrant.domain.transcript import ToolCall
from hydrant.ports.table import Key, Row, Table


class Author(Record, frozen=True):
    """Whose words a pipeline's steps are. The default stands for the configuration."""

    person: str = ""
    role: Role = "owner"
    untrusted: bool = False  # these two are as in the request that they were written for
    swayed: bool = False

    @classmethod
    def of(cls, request: Message) -> "Author":
        return cls(request.person, request.rights.role, request.untrusted, request.swayed)

    def bounding(self, request: Message) -> Message:
        """A member's words gain no rights from whoever runs them.

        Nor do those of a trigger's run or of a key without `admin`, which are in an owner's name.
        """
        rights = request.rights
        is_own = self.person in (request.person, request.sender) and self.role == rights.role
        if foreign := self.role != "owner" and not is_own:
            rights = replace(rights, role="member" if rights.role == "owner" else rights.role, grants=())
        return replace(
            request,
            rights=rights,
            untrusted=request.untrusted or self.untrusted or foreign,
            swayed=request.swayed or self.swayed or foreign,
        )


class Pipeline(Record, frozen=True):
    name: str
    steps: tuple[Step, ...]
    inputs: tuple[str, ...] = ()
    description: str = ""
    author: Author = Author()
    session: str = ""  # where it was saved

    def check_inputs(self, given: dict[str, str]) -> None:
        if given.keys() != set(self.inputs):
            takes = f"the inputs {', '.join(self.inputs)}" if self.inputs else "no inputs"
            got = ", ".join(given)[:200] or "none"
            raise HydrantError(f"The pipeline {self.name} takes {takes}, and was given {got}.")


def key(agent: str, name: str = "") -> Key:
    return Key(f"pipelines#{agent}", name)


def declared(services: Services, agent: str) -> dict[str, Pipeline]:
    return _declared(services.config, agent)


def _declared(config: Config, agent: str) -> dict[str, Pipeline]:
    return {
        name: Pipeline(name, section.as_steps(), section.inputs, section.description)
        for name, section in config.agent(agent).pipelines.items()
    }


async def stored(services: Services, agent: str) -> dict[str, Pipeline]:
    return await _stored(services.backend.table, agent)


async def _stored(table: Table, agent: str) -> dict[str, Pipeline]:
    rows = await table.query(key(agent).pk)
    return {found.name: found for found in map(_read, rows) if found}


async def all_of(services: Services, agent: str) -> dict[str, Pipeline]:
    return await stored(services, agent) | declared(services, agent)


async def named(services: Services, agent: str, name: str) -> Pipeline:
    return await find(services.config, services.backend.table, agent, name)


async def find(config: Config, table: Table, agent: str, name: str) -> Pipeline:
    """Raises `HydrantError` if there is none."""
    found = _declared(config, agent).get(name)
    if not found and 0 < len(name) <= 64:
        found = _read(await table.get(key(agent, name)) or {})
    if not found:
        known = ", ".join(sorted(await _stored(table, agent) | _declared(config, agent))) or "none"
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
