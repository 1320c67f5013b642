"""What a root session's sandbox should be like. One that differs is replaced."""

from hydrant.agent.context import Services
from hydrant.domain.sessions import agent_of
from hydrant.ports.sandboxes import Shape


async def wanted(services: Services, root: str) -> Shape:
    """It is asked before every job, so it must be quick."""
    settings = services.config.sandbox_of(agent_of(root))
    return Shape(
        cpu=settings.cpu,
        memory=settings.memory,
        disk=settings.disk,
        processes=settings.processes,
        image=settings.image,
        network=settings.network,
    )
