"""Makes the index's missing vectors in the background."""

from hydrant.agent.registry import Registry, late


def register(registry: Registry) -> None:
    registry.add_alarm("index.embed", late("hydrant.retrieval.embedding", "go_on"))
