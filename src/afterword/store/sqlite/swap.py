"""Putting another file in the store's place while other processes have it open.

They notice by its inode: a pool opens the new file, and a write to the old one is refused.
"""

import contextlib
import os
import shutil
from collections.abc import Iterator

import apsw

from afterword.errors import Busy
from afterword.store.sqlite import backups
from afterword.store.sqlite.connection import connect
from afterword.store.sqlite.examine import UNREADABLE


@contextlib.contextmanager
def writers_held(store: str) -> Iterator[None]:
    """No write is acknowledged in here. A file too damaged to lock takes none anyway."""
    with contextlib.closing(connect(store)) as db:
        db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        db.set_busy_timeout(60_000)
        try:
            with contextlib.suppress(*UNREADABLE):
                db.execute("BEGIN IMMEDIATE")
        except apsw.BusyError:
            raise Busy(f"another process is holding {store}; try again in a moment") from None
        yield


def set_aside(store: str) -> str:
    """Keep a damaged store byte for byte, with its log."""
    kept = backups.new_path(store, "damaged")
    for suffix in ("", "-wal"):
        if os.path.exists(store + suffix) and (not suffix or os.path.getsize(store + suffix)):
            shutil.copyfile(store + suffix, kept + suffix)
            backups.flush(kept + suffix)
    backups.rotate(store, "damaged")
    return kept


def put_in_place(new: str, store: str) -> None:
    """`new` must be closed. The old log goes first, or SQLite would apply it to the new file."""
    backups.flush(new)
    for suffix in ("-wal", "-shm"):
        with contextlib.suppress(FileNotFoundError):
            os.remove(store + suffix)
    os.replace(new, store)
