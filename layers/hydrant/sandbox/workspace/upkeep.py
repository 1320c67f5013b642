"""Gives back the room that workspaces no longer need, and removes what must be forgotten."""

import logging
from collections.abc import Collection

from msgspec.structs import replace

from hydrant.ports.backend import Backend
from hydrant.ports.table import Delete, Key
from hydrant.sandbox.workspace.commits import GRACE, clear_away, sized
from hydrant.sandbox.workspace.store import BLOB_NAME, PARTITION, Damaged, Store, made_at, now, size_of
from hydrant.sandbox.workspace.tree import Changes, Node, Tree

log = logging.getLogger(__name__)

_DAY = 86_400 * 10**6
_SMALL_BYTES = 256_000
_WINDOW_BYTES = 8_000_000
_REPACKED_BYTES = 32_000_000
_REPACKED_ARCHIVES = 500


async def sweep(backend: Backend) -> None:
    keys = await backend.blobs.under("workspaces")
    stores = [Store.of_row(backend, row) for row in await backend.table.query(PARTITION)]
    folders = {store.folder for store in stores}
    for key in keys:
        folder, _, name = key.rpartition("/")
        if folder not in folders and BLOB_NAME.fullmatch(name) and made_at(name) < now() - _DAY:
            await backend.blobs.delete(key)
    for store in stores:
        try:
            if store.head.chain and not store.head.tidy:
                await tidy(store)
        except Damaged as error:
            log.warning("The workspace %s was not tidied: %s", store.id, error)


async def tidy(store: Store) -> None:
    """Gives way to any save that comes between."""
    store, tree = await store.loaded()
    moved = await _repacked(store, tree)
    tree, head = tree.changed(moved), store.head
    if moved or len(head.chain) > 1:
        head = replace(head, chain=(await store.add_manifest(dict(tree.nodes)),))
    floor = max(head.floor, now() - GRACE)
    if saved := await store.replace(replace(head, floor=floor, tidy=not moved and head.number < floor)):
        await clear_away(saved, tree)


async def purge(store: Store, uploads: Collection[str], by: str = "") -> None:
    """Remove the history of `by`, and those uploads with their copies, from the files and from history."""

    def is_doomed(node: Node | None) -> bool:
        return bool(node and node.upload in uploads)

    def without(nodes: Changes) -> Changes:
        return {path: None if is_doomed(node) else node for path, node in nodes.items()}

    while store.head.chain:
        store, tree = await store.loaded()
        doomed: Changes = {path: None for path, node in tree.nodes.items() if is_doomed(node)}
        tree, history = tree.changed(doomed), []
        for save in (save for save in store.head.history if save.by != by):
            (manifest,) = await store.manifests([save.manifest])
            if any(map(is_doomed, (*manifest.nodes.values(), *manifest.before.values()))):
                rewritten = await store.add_manifest(without(manifest.nodes), without(manifest.before))
                save = replace(save, manifest=rewritten)
            history.append(save)
        chain = (await store.add_manifest(dict(tree.nodes)),)
        head = replace(sized(store.head, tree), chain=chain, history=tuple(history))
        if saved := await store.replace(replace(head, floor=max(head.floor, now()) + 1)):
            await clear_away(saved, tree)
            return
        store = await store.again()


async def erase(store: Store) -> None:
    await store.backend.table.write(Delete(Key(PARTITION, store.name)))
    for key in await store.backend.blobs.under(store.folder):
        await store.backend.blobs.delete(key)


async def _repacked(store: Store, tree: Tree) -> Changes:
    """Copy what is live in small or mostly dead archives to a new one. An upload keeps its own."""
    ranges: dict[str, set[tuple[int, int]]] = {}
    for node in tree.nodes.values():
        if node.archive and not node.upload:
            ranges.setdefault(node.archive, set()).add((node.at, node.size))
    live = {name: sum(size for _, size in each) for name, each in ranges.items()}
    sparse = [name for name in live if live[name] < size_of(name) / 2]
    small = [name for name in live if size_of(name) < _SMALL_BYTES and name not in sparse]
    packed, places = bytearray(), {}
    for name in (sparse + small if sparse or len(small) > 1 else [])[:_REPACKED_ARCHIVES]:
        start, window = 0, b""
        for at, size in sorted(ranges[name]) if len(packed) + live[name] <= _REPACKED_BYTES else ():
            if at + size > start + len(window):
                start = at
                window = await store.backend.blobs.part(store.key(name), at, max(size, _WINDOW_BYTES)) or b""
            if len(data := window[at - start : at - start + size]) == size:
                places[name, at] = len(packed)
                packed += data
    archive = await store.add(bytes(packed)) if packed else ""
    return {
        path: replace(node, archive=archive, at=places[node.archive, node.at])
        for path, node in tree.nodes.items()
        if (node.archive, node.at) in places
    }
