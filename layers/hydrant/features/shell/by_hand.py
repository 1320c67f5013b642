"""`/exec`: an owner's own command. It runs as a background job, whose end answers the owner."""

from hydrant.agent import denials
from hydrant.agent.commands import Invocation
from hydrant.agent.tools import Effect, Intent
from hydrant.domain.errors import HydrantError, ToolError
from hydrant.domain.inbox import Message
from hydrant.domain.sessions import agent_of
from hydrant.features.shell import jobs, watching
from hydrant.sandbox import background, running


async def execute(invocation: Invocation) -> str:
    services, session, request = invocation.services, invocation.session, invocation.request
    if not request.text.strip():
        raise HydrantError("Send /exec and a command, such as /exec ls -l.")
    job = running.Job(request.text, services.config.sandbox_of(agent_of(session)).command_seconds)
    try:
        job.check()
    except ToolError as error:
        raise HydrantError(str(error)) from None
    intent = Intent(Effect.WORKSPACE, command=job.command)
    if rule := denials.broken_rule(services.config.permissions.deny, intent):
        raise HydrantError(f"The configuration denies {rule}.")
    asked = Message(request.id, "", request.sender, request.reply_to, request.rights, request.shared)
    wanted = background.new(session, asked, "", job)
    if not await background.find(services, session, wanted.id) and await jobs.is_crowded(services, session):
        raise HydrantError(f"{jobs.MAX_JOBS} jobs run here already. /jobs stop ID ends one.")
    await watching.watch(services, wanted)
    return ""
