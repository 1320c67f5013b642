"""What an owner can do to a stored tool: by asking, with `/tools`, or with `hydrant tools`."""

from msgspec.structs import replace

from hydrant.domain.errors import HydrantError
from hydrant.features.selfmade.store import History, Store


async def apply(store: Store, name: str, action: str, number: int | None, request: str) -> str:
    """`request` is an id that a repeat after a crash has too."""

    def rolled_back(old: History) -> History:
        if old.rolled_back_by == request:
            return old
        wanted = old.previous() if number is None else old.version(number)
        return replace(old, number=wanted.number, rolled_back_by=request)

    def switched(old: History) -> History:
        return replace(old, number=old.version().number, disabled=action == "disable")

    if action == "rollback":
        now = await store.change(name, rolled_back)
        return f"{name} is at version {now.number}{', and still disabled' * now.disabled}."
    if number is not None:
        raise HydrantError(f"Only a rollback takes a version. To {action} all of {name[:64]}, leave it out.")
    if action == "delete":
        (await store.history(name)).version()
        await store.remove(name, lambda _: True)
        return f"{name} is deleted, with all its versions."
    now = await store.change(name, switched)
    return f"{name} is {action}d, at version {now.number}."
