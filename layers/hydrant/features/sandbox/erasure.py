"""Erases a root session's sandbox and its files."""

from hydrant.agent.context import Services
from hydrant.agent.registry import Holding
from hydrant.domain.sessions import depth_of
from hydrant.sandbox import admission, lifecycle, shapes


async def forget_session(services: Services, session: str) -> None:
    if not depth_of(session):
        if sandbox := await lifecycle.find(services, session):
            await lifecycle.discard(services, sandbox)
        await admission.leave(services, session)
        await shapes.forget(services, session)
        await services.backend.sandboxes.erase(session)


HOLDING = Holding("sandbox", "sandboxes and workspaces", forget_session=forget_session)
