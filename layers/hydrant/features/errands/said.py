"""What a source has lately told its chat, so that a run with an empty context need not repeat it."""

import time
from collections.abc import AsyncIterator, Mapping
from datetime import datetime

import msgspec

from hydrant.agent.context import Services
from hydrant.agent.registry import Holding, Turns
from hydrant.domain.records import Record, encode, stamp
from hydrant.domain.sessions import agent_of, derived_id
from hydrant.domain.text import clip
from hydrant.ports.table import Delete, Key, Put

_KEPT = 5
_CHARACTERS = 1000
_SECONDS = 7 * 86_400


class _Said(Record, frozen=True):
    run: str
    at: int
    text: str


async def keep(services: Services, session: str, run: str, text: str) -> None:
    earlier = [each for each in await _read(services, session) if each.run != run]
    await _write(services, session, [*earlier, _Said(run, int(time.time()), clip(text, _CHARACTERS))])


async def recent(services: Services, session: str) -> str:
    return "\n".join(
        f"[{datetime.fromtimestamp(each.at, services.config.zone):%a %Y-%m-%d %H:%M}] {each.text}"
        for each in await _read(services, session)
        if each.at > time.time() - _SECONDS
    )


async def drop(services: Services, session: str, runs: frozenset[str]) -> None:
    kept = await _read(services, session)
    if any(each.run in runs for each in kept):
        await _write(services, session, [each for each in kept if each.run not in runs])


async def _read(services: Services, session: str) -> list[_Said]:
    row = await services.backend.table.get(_key(session))
    return msgspec.json.decode(row["data"], type=list[_Said]) if row else []


async def _write(services: Services, session: str, kept: list[_Said]) -> None:
    row = stamp(agent_of(session)) | {"expires": int(time.time() + _SECONDS)}
    put = Put(_key(session), {**row, "data": encode(kept[-_KEPT:])})
    await services.backend.table.write(put if kept else Delete(put.key))


def _key(session: str) -> Key:
    return Key(f"said#{derived_id(session)}", "lately")


async def _export(services: Services, session: str) -> AsyncIterator[Mapping[str, object]]:
    for each in await _read(services, session):
        yield msgspec.structs.asdict(each)


async def _forget(services: Services, session: str, turns: Turns) -> None:
    await drop(services, session, turns.ids)


HOLDING = Holding("errands", "what unattended runs last said", _export, forget_turns=_forget)
