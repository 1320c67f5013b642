"""The tools that work on files, in the workspace and in mounts. None of them starts a sandbox."""

from functools import partial

from hydrant.agent.registry import Holding, Registry
from hydrant.agent.tools import Effect, Tool
from hydrant.features.files import briefing, changing, finding, reading, sending
from hydrant.sandbox import reach
from hydrant.sandbox.mounts import history


def register(registry: Registry) -> None:
    reads = partial(Tool, effect=Effect.READS, repeatable=True, parallel=True, assess=finding.assess)
    changes = partial(Tool, effect=Effect.WORKSPACE, repeatable=True, assess=changing.assess)
    for tool in (
        reads(reading.read_file, core=True),
        reads(finding.list_files),
        reads(finding.glob),
        reads(finding.grep),
        changes(changing.write_file, core=True, refine=reach.for_change),
        changes(changing.edit_file, core=True, refine=reach.for_change),
        changes(changing.copy_files, assess=changing.assess_copy, refine=reach.for_change),
        changes(sending.send_file, core=True),
    ):
        registry.add_tool(tool)
    registry.add_briefing(briefing.mounts)
    registry.add_sweep(lambda services: services.backend.mounts.maintain())
    registry.add_holding(
        Holding(
            "mount_changes",
            "earlier versions of mounted files",
            export=history.export,
            forget_session=history.forget,
            forget_turns=lambda services, session, turns: history.forget(services, session, turns.ids),
        )
    )
