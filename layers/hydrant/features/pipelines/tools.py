"""The tools that run and keep pipelines."""

from typing import Annotated, Literal

from msgspec import Meta

from hydrant.agent.context import Call, Wait
from hydrant.domain.errors import ToolError
from hydrant.domain.pipelines import Step
from hydrant.domain.sessions import agent_of

Short = Annotated[str, Meta(max_length=200)]


async def run_pipeline(
    call: Call,
    steps: tuple[Step, ...] = (),
    name: Short = "",
    inputs: dict[str, str] | None = None,
    retry: Short = "",
    outputs: Literal["all", "final"] = "all",
) -> Wait:
    r"""Run a pipeline: a workflow or graph of steps, each a sub-agent that starts when the steps it depends
    on are done. A step sees only its task, where {{other}} inserts that step's output or an input
    (\{{other}} stays text). Give `steps`, or the `name` of a saved pipeline, or a run's id to `retry` its
    failed and skipped steps."""
    from hydrant.features.pipelines import beginning

    if bool(steps or name) == bool(retry):
        raise ToolError("Give `steps`, or the `name` of a saved pipeline, or a run to `retry`.")
    return await beginning.begin(call, steps, name, inputs or {}, retry, outputs == "final")


async def cancel(call: Call) -> None:
    from hydrant.sessions.tasks import ending

    await ending.cancel(call.services, call.session, call.id)


async def save_pipeline(
    call: Call, name: str, steps: tuple[Step, ...], inputs: tuple[str, ...] = (), description: Short = ""
) -> str:
    """Save a pipeline (steps as for run_pipeline), to be run by name or on a schedule. `inputs` names the
    values that each run must give."""
    from hydrant.features.pipelines import beginning, saving
    from hydrant.sessions.pipelines import Author, Pipeline

    beginning.check_routes(call.services.config, call.request, steps)
    pipeline = Pipeline(name, steps, inputs, description, Author.of(call.request), call.session)
    await saving.save(call.services, agent_of(call.session), call.request, pipeline)
    return f"Saved. The user can run it with /pipelines run {name}."


async def list_pipelines(call: Call, name: Short = "") -> str:
    """List the saved pipelines, or show the steps of one."""
    from hydrant.features.pipelines import saving
    from hydrant.sessions import pipelines

    agent = agent_of(call.session)
    if name:
        return saving.shown(await pipelines.named(call.services, agent, name))
    return await saving.listing(call.services, agent)


async def delete_pipeline(call: Call, name: Short) -> str:
    """Delete a saved pipeline."""
    from hydrant.features.pipelines import saving

    return await saving.delete(call.services, agent_of(call.session), call.request, name)
