"""Turns a call into a stored run. Whatever would keep a step from starting is refused here."""

from collections.abc import Iterable

from msgspec.structs import replace

from hydrant.agent.context import Call, Wait
from hydrant.config.schema import Config
from hydrant.domain.errors import ToolError
from hydrant.domain.inbox import Message
from hydrant.domain.pipelines import MAX_TASK_CHARACTERS, Step, names_in
from hydrant.domain.records import encode
from hydrant.domain.sessions import agent_of
from hydrant.features.pipelines import ADVANCE, advancing, retrying, runs
from hydrant.features.pipelines.runs import Run
from hydrant.ports.table import AllOf, ConditionFailed, Missing, Present, Update
from hydrant.sessions import pipelines
from hydrant.sessions.pipelines import Author
from hydrant.sessions.tasks import rows, starting

_INPUT_BYTES = 50_000


async def begin(
    call: Call, steps: tuple[Step, ...], name: str, inputs: dict[str, str], retry: str, final_only: bool
) -> Wait:
    """Safe to repeat."""
    services, table = call.services, call.services.backend.table
    run = await runs.find(table, call.session, call.id) or await _store(
        call, steps, name, inputs, retry, final_only
    )
    if not await rows.find(table, call.session, run.id):
        label = f"{run.title}, again" if retry else run.title
        await rows.put_node(table, call.session, run.request, run.id, label, "running", handler=ADVANCE)
    await advancing.advance(services, run)
    # Each step has its own time limit, so this is reached only if word of one's end is lost.
    patience = (len(run.steps) + 1) * (services.config.limits.subagent_seconds + starting.GRACE_SECONDS)
    return Wait("a pipeline", patience, yields=True)


async def _store(
    call: Call, steps: tuple[Step, ...], name: str, inputs: dict[str, str], retry: str, final_only: bool
) -> Run:
    services, table = call.services, call.services.backend.table
    author, reused, claim = Author.of(call.request), {}, []
    if retry:
        earlier = await retrying.unfinished(table, call.session, call.request, retry)
        if earlier.request.dry_run != call.request.dry_run:
            raise ToolError("A dry run can only be retried as one, and a real run only for real.")
        steps, name, inputs, author = earlier.steps, earlier.name, earlier.inputs, earlier.author
        reused = {
            step: task.id for step, task in (await earlier.tasks(table)).items() if task.state == "done"
        }
        unclaimed = AllOf((Present(), Missing("retried_as")))
        claim = [Update(runs.key(call.session, earlier.id), set={"retried_as": call.id}, when=unclaimed)]
    elif name and not steps:
        saved = await pipelines.named(services, agent_of(call.session), name)
        saved.check_inputs(inputs)
        steps, author = saved.steps, saved.author
    bare = replace(call.request, text="", quoted="", attachments=())
    request = author.bounding(bare)
    # The inputs are this request's words, so a retry must be bound by its sender too.
    author = author if author.role != "owner" else Author.of(request)
    author = replace(author, untrusted=request.untrusted, swayed=request.swayed)
    run = Run(call.id, call.session, call.key, request, author, steps, name, inputs, reused, final_only)
    _check(call, run)
    try:
        await table.write(run.put(), *claim)
    except ConditionFailed:
        raise ToolError("That run has just been retried.") from None
    return run


def _check(call: Call, run: Run) -> None:
    config = call.services.config
    starting.check_depth(config, call.request)
    if len(encode(run.inputs)) > _INPUT_BYTES:
        raise ToolError(
            f"The inputs take more than {_INPUT_BYTES:,} bytes. Put long text into workspace files."
        )
    if len(run.graph.steps) - len(run.reused) > (most := config.limits.subagent_total):
        raise ToolError(f"A request may start {most} sub-agents (limits.subagent_total). Use fewer steps.")
    for step in run.steps:
        if (
            len(step.task) + sum(len(run.inputs.get(name, "")) for name in names_in(step.task))
            > MAX_TASK_CHARACTERS
        ):
            raise ToolError(f"With its inputs, step {step.name} has over {MAX_TASK_CHARACTERS:,} characters.")
    check_routes(config, run.request, [step for step in run.steps if step.name not in run.reused])


def check_routes(config: Config, request: Message, steps: Iterable[Step]) -> None:
    for step in steps:
        try:
            starting.routed(config, request, step.task, step.role, step.model)
        except ToolError as error:
            raise ToolError(f"Step {step.name}: {error}") from None
