"""Which projects passed `check` in a turn, and what their changed code was then. Sub-agents' checks count."""

import time
from collections.abc import AsyncIterator, Mapping

import msgspec

from hydrant.agent.context import Services
from hydrant.agent.registry import Holding, Turns
from hydrant.domain.records import Record, encode, stamp
from hydrant.domain.sessions import agent_of, derived_id
from hydrant.ports.table import Delete, Key, Put, Row, Table

_KEEP_SECONDS = 8 * 86_400  # longer than a turn can wait for an approval


class Project(Record, frozen=True):
    folder: str
    without: tuple[str, ...] = ()  # other projects within it
    tested: bool = True

    def part_of(self, code: Mapping[str, str]) -> dict[str, str]:
        others = tuple(f"{each}/" for each in self.without)
        inside = (path for path in code if path.startswith(f"{self.folder}/"))
        return {path: code[path] for path in sorted(inside) if not path.startswith(others)}

    def digest(self, code: Mapping[str, str]) -> str:
        return derived_id(encode(self.part_of(code)).decode())


async def note(table: Table, root: str, turn: str, project: Project, code: Mapping[str, str] | None) -> None:
    """With no code, the project did not pass, whatever an earlier check found."""
    key = Key(_partition(root), f"{derived_id(turn)}#{derived_id(project.folder)}")
    if code is None:
        await table.write(Delete(key))
    else:
        row: Row = {"project": encode(project), "digest": project.digest(code)}
        await table.write(Put(key, {**stamp(agent_of(root)), **row, "expires": _expiry()}))


async def covered(table: Table, root: str, turn: str, code: Mapping[str, str], tested: bool) -> set[str]:
    """The paths whose project is as it was when it passed. Unless `tested`, a linter's word will do."""
    paths: set[str] = set()
    for row in await table.query(_partition(root), f"{derived_id(turn)}#"):
        project = msgspec.json.decode(row["project"], type=Project)
        if project.digest(code) == row["digest"] and (project.tested or not tested):
            paths.update(project.part_of(code))
    return paths


def _partition(root: str) -> str:
    return f"passed#{root}"


def _expiry() -> int:
    return int(time.time()) + _KEEP_SECONDS


async def _export(services: Services, session: str) -> AsyncIterator[Mapping[str, object]]:
    for row in await services.backend.table.query(_partition(session)):
        yield msgspec.json.decode(row["project"])


async def _forget(services: Services, session: str, prefix: str = "") -> None:
    for row in await services.backend.table.query(_partition(session), prefix):
        await services.backend.table.write(Delete(Key(row["pk"], row["sk"])))


async def _forget_turns(services: Services, session: str, turns: Turns) -> None:
    erased = {derived_id(turn) for turn in turns.ids}
    for row in await services.backend.table.query(_partition(session)):
        if row["sk"].partition("#")[0] in erased:
            await _forget(services, session, row["sk"])


HOLDING = Holding("passed_checks", "notes of passed checks", _export, _forget, forget_turns=_forget_turns)
