"""Which sandbox settings can be had on AWS."""

from hydrant.config.sandbox import SandboxConfig
from hydrant.config.schema import Config
from hydrant.domain.errors import ConfigError
from hydrant.ports.sandboxes import BASE, FULL, USUAL_CPU

# The gigabytes of memory that Fargate offers with each number of vCPUs.
_MEMORY: dict[float, list[float]] = {
    0.25: [0.5, 1, 2],
    0.5: [*range(1, 5)],
    1: [*range(2, 9)],
    2: [*range(4, 17)],
    4: [*range(8, 31)],
    8: [*range(16, 61, 4)],
    16: [*range(32, 121, 8)],
}


def check_for_aws(config: Config) -> None:
    for place, settings in _sections(config).items():
        if fault := _fault(settings):
            raise ConfigError(f"{place}.{fault}")


def own_images(config: Config) -> list[str]:
    return sorted({settings.image for settings in _sections(config).values()} - {BASE, FULL})


def _sections(config: Config) -> dict[str, SandboxConfig]:
    agents = {f"agents.{name}.sandbox": config.sandbox_of(name) for name in config.agents}
    return {"sandbox": config.sandbox, **agents}


def _fault(settings: SandboxConfig) -> str:
    cpu = settings.cpu or USUAL_CPU
    if settings.network != "internet":
        return (
            f"network: `{settings.network}` works only on your own machine. On AWS a sandbox needs the "
            "internet to fetch its image and to save its files."
        )
    if cpu not in _MEMORY:
        return f"cpu: Fargate offers {_listed(list(_MEMORY))} vCPUs, not {cpu:g}."
    if settings.memory not in _MEMORY[cpu]:
        return (
            f"memory: with {cpu:g} vCPUs Fargate offers {_listed(_MEMORY[cpu])} GB, not {settings.memory:g}."
        )
    if cpu > settings.total_cpu:
        return (
            f"cpu: {cpu:g} is more than sandbox.total_cpu ({settings.total_cpu:g}), so it could never start."
        )
    return ""


def _listed(numbers: list[float]) -> str:
    return ", ".join(f"{number:g}" for number in numbers)
