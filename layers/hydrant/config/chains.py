"""Which models stand in for which, by name."""

from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from hydrant.config.sections import Invalid

Fallbacks = Mapping[str, Sequence[str]]


def check(fallbacks: Fallbacks) -> None:
    for name, others in fallbacks.items():
        check_known(others, fallbacks, "models", name, "fallback")
    try:
        TopologicalSorter(fallbacks).prepare()
    except CycleError as error:
        loop = error.args[1][::-1]
        raise Invalid(f"goes round in a loop ({' > '.join(loop)})", "models", loop[0], "fallback") from None


def check_known(names: Sequence[str], models: Collection[str], *path: str) -> None:
    for name in (name for name in names if name not in models):
        raise Invalid(f"{name!r} is not under models (there: {', '.join(models) or 'none'})", *path)


def following(named: Sequence[str], fallbacks: Fallbacks) -> list[str]:
    """Those that are named, in their order, and then the ones that they name."""
    found = list(dict.fromkeys(named))
    for name in found:
        found += [each for each in dict.fromkeys(fallbacks[name]) if each not in found]
    return found


def after(name: str, order: tuple[str, ...]) -> tuple[str, ...]:
    return order[order.index(name) + 1 :] if name in order else order
