"""Examining a store's file, which may be damaged, without changing it."""

import contextlib
import mmap
import os
from collections.abc import Collection

import apsw

from afterword.errors import StoreError
from afterword.store.database import Database
from afterword.store.sqlite import backups
from afterword.store.sqlite.connection import TYPES
from afterword.store.sqlite.engine import MIGRATIONS

UNREADABLE = (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, apsw.TooBigError, MemoryError)


def damage(path: str) -> str | None:
    """What is wrong with the file, if anything."""
    try:
        with contextlib.closing(backups.reading(path)) as db:
            verdict = str(db.execute("PRAGMA integrity_check(1)").get)
            version, names = db.execute("PRAGMA user_version").get, names_in(db)
    except UNREADABLE as error:
        return str(error)
    except apsw.Error as error:
        raise StoreError(f"cannot read {path} ({error}); check its permissions") from error
    if verdict != "ok":
        return verdict.splitlines()[-1]
    if version <= len(MIGRATIONS) and (missing := _expected(version) - names):
        return f"{min(missing)} is missing"
    return "it is another program's database" if names and not version else None


def is_newer(path: str) -> bool:
    with contextlib.closing(backups.reading(path)) as db:
        return bool(db.execute("PRAGMA user_version").get > len(MIGRATIONS))


def is_corrupt(path: str) -> bool:
    try:
        with contextlib.closing(backups.reading(path)) as db:
            return bool(db.execute("PRAGMA quick_check(1)").get != "ok")
    except apsw.Error as error:
        return isinstance(error, UNREADABLE)


def is_indexed(db: Database) -> bool:
    """Whether the derived tables agree in size with what they are derived from."""
    pairs = (
        ("count(*) FROM memories WHERE state = 'active'", "count(DISTINCT memory) FROM passages"),
        ("count(*) FROM passages", "count(*) FROM words"),
        ("count(*) FROM passages", "total(passages) FROM totals"),
        ("count(vector) FROM passages", "count(*) FROM signs"),
        ("total(json_array_length(tags)) FROM memories", "count(*) FROM tags"),
        ("total(json_array_length(links)) FROM memories", "count(*) FROM links"),
    )
    return all(db.value(f"SELECT (SELECT {one}) = (SELECT {other})") for one, other in pairs)


def left_behind(store: str) -> backups.Backup | None:
    """A backup of another history. A deleted or emptied store is made anew without any error."""
    for backup in backups.current(store):
        first = _first_memory(backup.path)
        if first and _lacks(store, first) and not damage(backup.path):
            return backup
    return None


def _first_memory(path: str) -> str | None:
    """The id that the file's history begins with."""
    with contextlib.suppress(apsw.Error), contextlib.closing(backups.reading(path)) as db:
        found: str | None = db.execute("SELECT memory FROM revisions ORDER BY seq LIMIT 1").get
        return found
    return None


def _lacks(path: str, memory: str) -> bool:
    """Whether the file has never heard of the memory. Even a purge leaves a tombstone."""
    if not os.path.exists(path):
        return True
    with contextlib.suppress(apsw.Error), contextlib.closing(backups.reading(path)) as db:
        sql = "SELECT 1 FROM revisions WHERE memory = ? LIMIT 1"
        return not names_in(db) or not db.execute(sql, (memory,)).get
    return False


def holds(path: str, ids: Collection[str]) -> bool:
    """Whether the file has any text of these memories or projects. If it is damaged: may have."""
    if path.endswith(".db") and not path.endswith("-damaged.db"):
        sql = "SELECT 1 FROM revisions WHERE ? IN (memory, project) AND snapshot IS NOT NULL"
        with contextlib.suppress(apsw.Error), contextlib.closing(backups.reading(path)) as db:
            return any(db.execute(f"{sql} LIMIT 1", (id,)).get for id in ids)
    with (
        contextlib.suppress(ValueError, FileNotFoundError),  # empty, or gone since it was listed
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return any(content.find(id.encode()) >= 0 for id in ids)
    return False


def names_in(db: apsw.Connection) -> set[str]:
    return {str(name) for (name,) in db.execute("SELECT name FROM sqlite_schema")}


def _expected(version: int) -> set[str]:
    with contextlib.closing(apsw.Connection(":memory:")) as db:
        for script in MIGRATIONS[:version]:
            db.execute(script.format(**TYPES)).fetchall()
        return names_in(db)
