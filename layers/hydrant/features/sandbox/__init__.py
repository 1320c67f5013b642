"""The upkeep of sandboxes."""

from hydrant.agent.registry import Registry
from hydrant.features.sandbox import erasure
from hydrant.sandbox import lifecycle, upkeep


def register(registry: Registry) -> None:
    registry.add_alarm(lifecycle.IDLE_ALARM, upkeep.stop_if_idle)
    registry.add_sweep(upkeep.sweep)
    registry.add_holding(erasure.HOLDING)
