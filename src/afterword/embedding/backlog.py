"""Giving vectors to the passages that have none."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from afterword.memory.model import random_id
from afterword.store import passages, state
from afterword.store.database import Database, Store

if TYPE_CHECKING:
    from afterword.embedding.encoder import Encoder

_LEASE = "embedding"


def embed_newest(db: Store, encoder: "Encoder", limit: int) -> None:
    """What a writer does for its own few passages, so that the next search finds them."""
    pending = passages.unembedded(db, limit)
    if vectors := [(id, encoder.passage(title, text)) for id, title, text in pending]:
        passages.put_vectors(db, encoder.name, vectors)


def work_off(
    db: Store,
    activity: Database,
    encoder: "Encoder",
    *,
    hurry: bool,
    give_way: Callable[[], object] = lambda: None,
) -> Iterator[int]:
    """Embed everything, yielding the size of each batch. One process at a time holds the lease.

    In a hurry it uses every core, and waits for a holder to finish or give way. Otherwise it uses
    one core and leaves the work to the holder. `give_way` is called before each passage.
    """
    me, workers = random_id(), (os.cpu_count() or 1) if hurry else 1

    def embed(row: tuple[int, str, str]) -> tuple[int, bytes]:
        give_way()
        return row[0], encoder.passage(*row[1:])

    with ThreadPoolExecutor(workers) as pool:
        try:
            while passages.has_unembedded(db):
                if not hurry and state.get(activity, f"{_LEASE}.wanted"):
                    return
                if not state.lease(activity, _LEASE, me, 10):
                    if not hurry:
                        return
                    state.put(activity, f"{_LEASE}.wanted", True, 1)
                    time.sleep(0.2)
                    continue
                pending = passages.unembedded(db, 64 * workers if hurry else 16)
                vectors = pool.map(embed, pending)
                if not pending or not passages.put_vectors(db, encoder.name, list(vectors)):
                    return
                yield len(pending)
        finally:
            if state.get(activity, _LEASE) == me:
                state.release(activity, _LEASE, me)
