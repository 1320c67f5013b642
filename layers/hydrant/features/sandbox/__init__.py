"""The upkeep of sandboxes."""

from hydrant.agent.registry import Registry
from hydrant.features.sandbox import erasure
from hydrant.sandbox import stopping, upkeep


def register(registry: Registry) -> None:
    registry.add_alarm(stopping.IDLE_ALARM, upkeep.stop_if_idle)
    registry.add_sweep(upkeep.sweep)
    registry.add_holding(erasure.HOLDING)
