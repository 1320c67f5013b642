"""Gives the model the AGENTS.md or CLAUDE.md of each folder that it works in, whenever it lacks that text."""

from typing import TYPE_CHECKING

from hydrant.agent.turn import CallState
from hydrant.domain.errors import HydrantError, ToolError
from hydrant.domain.sessions import agent_of

if TYPE_CHECKING:
    from hydrant.agent.work import Work

# A chat's setting, as those outlast a reset and pass to sub-agents: its workspace has such a file at the top.
AT_THE_TOP = "conventions"
ABOUT = "conventions:"
TOP = f"{ABOUT}/workspace"


async def brief(work: "Work") -> bool:
    """A stage that never takes the step. It reads nothing unless there is reason to expect a file."""
    turn, request = work.turn, work.turn.request
    if request.stage or not work.services.config.agent(agent_of(work.session)).tools.allows("read_file"):
        return False
    at_work = any(_reach(work, call) for step in turn.steps[-1:] for call in step.calls)
    expected = AT_THE_TOP in work.state.settings
    if not (at_work or expected or turn.folded or request.rights.project):
        return False
    told = {each.about: each.version for each in work.state.briefings}
    lost = expected and TOP not in told
    cut = any(each.about.startswith(ABOUT) and each.about not in told for each in turn.briefings)
    if at_work or lost or cut or (request.rights.project and not turn.steps):
        from hydrant.features.persona.folders import Search

        named = "\n".join(_reach(work, call) for step in turn.all_steps for call in step.calls)
        work.journal.record(*await Search(work, named, told).news(in_workspace=at_work or lost or cut))
    return False


def _reach(work: "Work", call: CallState) -> str:
    """The part of a call that may name folders. Empty if it does not work on files."""
    if not call.started:
        return ""
    try:
        tool, arguments = work.catalogue.resolve(call.call)
        intent = tool.intent(arguments)
    except (ToolError, HydrantError):
        return ""
    code = arguments["code"] if tool.name == "python" else ""
    return "\n".join(filter(None, (*intent.paths, intent.command, code)))
