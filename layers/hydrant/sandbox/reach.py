"""What code can reach beyond its workspace, as the policy must see it."""

from hydrant.agent.context import Services
from hydrant.agent.tools import Intent
from hydrant.domain.inbox import Message


async def for_command(services: Services, session: str, request: Message, intent: Intent) -> Intent:
    """The `refine` of every tool that runs code."""
    return intent
