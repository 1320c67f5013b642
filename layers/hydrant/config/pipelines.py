"""Pipelines that hydrant.yaml declares."""

from msgspec import structs

from hydrant.config.sections import (
    Invalid,
    Name,
    Section,
)
from hydrant.domain.errors import HydrantError
from hydrant.domain.inbox import TaskRole
from hydrant.domain.pipelines import Graph, Step


class StepConfig(Section, frozen=True):
    name: str
    task: str
    depends_on: tuple[str, ...] = ()
    role: TaskRole | None = None
    model: Name | None = None


class PipelineConfig(Section, frozen=True):
    steps: tuple[StepConfig, ...]
    inputs: tuple[str, ...] = ()
    description: str = ""

    def __post_init__(self) -> None:
        try:
            Graph(self.as_steps(), self.inputs)
        except HydrantError as error:
            raise Invalid(str(error)) from None

    def as_steps(self) -> tuple[Step, ...]:
        return tuple(Step(**structs.asdict(step)) for step in self.steps)
