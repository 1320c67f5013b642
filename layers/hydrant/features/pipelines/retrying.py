"""Finds the run that a retry means. A retry is a new run, which reuses the steps that were done."""

from hydrant.agent.commands import Invocation, Response
from hydrant.domain.errors import HydrantError
from hydrant.domain.inbox import Request
from hydrant.features.pipelines import ADVANCE, runs
from hydrant.features.pipelines.command import turn_for
from hydrant.features.pipelines.runs import Run
from hydrant.ports.table import Table
from hydrant.sessions import pipelines
from hydrant.sessions.tasks import rows
from hydrant.sessions.tasks.rows import Task


async def serve(invocation: Invocation, wanted: str) -> Response:
    run = await unfinished(invocation.services.backend.table, invocation.session, invocation.request, wanted)
    text = f"{run.title}: run again the steps that are not done."
    return turn_for(invocation, text, pipelines.run_call(retry=run.id))


async def unfinished(table: Table, session: str, request: Request, wanted: str) -> Run:
    """`wanted` starts the id of a run or of a step. Without it, the newest run that the sender may retry."""

    def may(task: Task) -> bool:
        return request.rights.role == "owner" or task.person in (request.person, request.sender)

    if wanted:
        found = await rows.tree(table, session, wanted[:64].lower())
        if len(found) != 1:
            raise HydrantError(f"{wanted[:64]!r} names no one pipeline run here. /tasks lists them.")
        run_id = found[0].id if _is_run(found[0]) else found[0].under
    else:
        nodes = filter(_is_run, reversed(await rows.tree(table, session)))
        if not (run_id := next((node.id for node in nodes if may(node)), "")):
            raise HydrantError("There is no pipeline run of yours here to retry.")
    # Going back to an earlier attempt would repeat steps that a later one has done.
    while run_id and (later := (await table.get(runs.key(session, run_id)) or {}).get("retried_as")):
        run_id = later
    run = await runs.find(table, session, run_id) if run_id else None
    if not run or not (node := await rows.find(table, session, run.id)):
        raise HydrantError("That is no pipeline run, or it is no longer kept.")
    if not may(node):
        raise HydrantError("Only whoever started that pipeline, or an owner, can retry it.")
    if not node.over:
        raise HydrantError(f"The run {node.short} is still going. /tasks cancel {node.short} ends it.")
    if node.state == "done":
        raise HydrantError(f"Every step of the run {node.short} is done, so there is nothing to retry.")
    return run


def _is_run(task: Task) -> bool:
    return task.handler == ADVANCE and not task.key
