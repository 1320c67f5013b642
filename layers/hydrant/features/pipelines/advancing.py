"""Moves a run on. It acts only on what the table says, so a repeat or a crash changes nothing."""

import asyncio
from collections.abc import Mapping

from msgspec.structs import replace

from hydrant.agent.context import Services
from hydrant.domain.errors import ToolError
from hydrant.domain.inbox import Alarm, CallResult, Results
from hydrant.domain.pipelines import UNDER_WAY, StepState, names_in
from hydrant.features.pipelines import ADVANCE, STEP_CANCELLED, runs, texts
from hydrant.features.pipelines.runs import Run
from hydrant.sessions import standing
from hydrant.sessions.tasks import ending, progress, roles, rows, starting
from hydrant.sessions.tasks.rows import Task

_AT_ONCE = 16  # a quarter of a local server's workers


async def on_news(services: Services, session: str, alarm: Alarm) -> None:
    """A step has ended, or the run or a waiting step was cancelled."""
    table, run_id = services.backend.table, alarm.data
    if alarm.handler == STEP_CANCELLED and (step := await rows.find(table, session, alarm.data)):
        run_id = step.under
    if run := await runs.find(table, session, run_id):
        await advance(services, run)


async def advance(services: Services, run: Run) -> None:
    table = services.backend.table
    # Each step is a fan-out of its own, so none holds them back. One without a worker would use up its time.
    width = min(services.config.limits.subagent_width, services.backend.seats or _AT_ONCE)
    while True:
        node, tasks = await asyncio.gather(rows.find(table, run.session, run.id), run.tasks(table))
        if not node:
            return
        cancelled = node.state == "cancelled"
        states = run.graph.states(_settled(run, tasks), cancelled)
        # These may have started just as the run was cancelled.
        if cancelled and (strays := [tasks[name] for name in states if states[name] == "running"]):
            await asyncio.gather(*(ending.cancel(services, run.session, task.id) for task in strays))
            continue
        # A crash may have come between entering a task and launching it.
        queued = (task for task in tasks.values() if task.state == "queued")
        await asyncio.gather(*(starting.launch(services, run.session, [task.id]) for task in queued))
        ready = run.graph.ready(states, width)
        if all([await _start(services, run, name, tasks) for name in ready]):
            break
    for name in (name for name in states if name not in ready and name not in run.reused):
        await _show(services, run, name, states[name], tasks.get(name))
    if not any(state in UNDER_WAY for state in states.values()):
        await _finish(services, run, node, states, tasks)


def _settled(run: Run, tasks: Mapping[str, Task]) -> dict[str, StepState]:
    """The steps whose state no longer follows from that of others. A reused one may have been erased."""
    states: dict[str, StepState] = dict.fromkeys(run.reused, "failed")
    for name, task in tasks.items():
        if task.state != "waiting":
            states[name] = "running" if task.state == "queued" else task.state
    return states


async def _start(services: Services, run: Run, name: str, tasks: Mapping[str, Task]) -> bool:
    """False if it was refused. It is started alone, so that a repeat names the same fan-out."""
    step = run.graph.steps[name]
    try:
        # A run can last for hours.
        if reason := await standing.lapsed_for(services, run.request):
            raise ToolError(reason)
        # The role is inferred from the author's words, and never from what is inserted.
        role, _ = roles.route(services.config, step.task, step.role, step.model)
        order = starting.Order(
            run.task_id(name),
            f"{run.call}.{run.steps.index(step)}",
            await texts.task_of(services, run, name, tasks),
            label=name,
            role=role,
            model=step.model,
            under=run.id,
            handler=ADVANCE,
            data=run.id,
        )
        has_outputs = not run.graph.steps.keys().isdisjoint(names_in(step.task))
        request = replace(run.request, untrusted=run.request.untrusted or has_outputs)
        await starting.start(services, run.session, request, [order])
    except ToolError as error:
        await _show(services, run, name, "waiting", tasks.get(name))
        if task := await rows.find(services.backend.table, run.session, run.task_id(name)):
            await ending.close(services.backend.table, task, "failed", fault=str(error))
        return False
    return True


async def _show(services: Services, run: Run, name: str, state: StepState, task: Task | None) -> None:
    """Lists a step that has not started."""
    table = services.backend.table
    if not task:
        await rows.put_node(
            table, run.session, run.request, run.task_id(name), name, state, run.id, STEP_CANCELLED
        )
    elif state == "skipped" and not task.over:
        await ending.close(table, task, state)


async def _finish(
    services: Services, run: Run, node: Task, states: Mapping[str, StepState], tasks: Mapping[str, Task]
) -> None:
    table, failed = services.backend.table, any(state != "done" for state in states.values())
    await ending.close(table, node, "failed" if failed else "done")
    await progress.refresh(table, services.inbox, run.session, node.turn, at_once=run.id)
    result = CallResult(
        run.call, await texts.report(services, run, node, states, tasks), failed, untrusted=True
    )
    await services.inbox.send(run.session, Results(f"pipeline-{run.id}", (result,)))
