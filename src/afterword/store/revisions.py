"""The log of every change. It only grows, except that a purge leaves a tombstone in its place."""

import json
from typing import Any

from afterword.memory.model import Memory, Revision
from afterword.memory.records import from_snapshot, to_snapshot
from afterword.store.database import Database, marks

_COLUMNS = ", ".join(Revision._fields)


def append(db: Database, revision: Revision) -> bool:
    """False if the store already has it."""
    snapshot = revision.snapshot and json.dumps(to_snapshot(revision.snapshot), ensure_ascii=False)
    sql = f"INSERT INTO revisions ({_COLUMNS}) VALUES {marks(revision)} ON CONFLICT (id) DO NOTHING"
    return bool(db.run(sql, *revision[:-1], snapshot))


def of(db: Database, memory: str) -> list[Revision]:
    """Oldest first, by logical clock. Every replica agrees on this order; the last one wins."""
    return sorted(_find(db, "memory = ?", memory), key=lambda one: (one.clock, one.id))


def next_clock(db: Database, memory: str) -> int:
    return int(db.value("SELECT max(clock) FROM revisions WHERE memory = ?", memory) or 0) + 1


def is_known(db: Database, memory: str) -> bool:
    """True also for a memory that has been purged."""
    return db.value("SELECT 1 FROM revisions WHERE memory = ? LIMIT 1", memory) is not None


def exist(db: Database) -> bool:
    return db.value("SELECT 1 FROM revisions LIMIT 1") is not None


def last_origin(db: Database, memory: Memory) -> str | None:
    origin: str | None = db.value("SELECT origin FROM revisions WHERE id = ?", memory.revision)
    return origin


def erase(db: Database, memory: str) -> None:
    db.run("DELETE FROM revisions WHERE memory = ?", memory)


def move(db: Database, source: str, target: str) -> None:
    db.run("UPDATE revisions SET project = ? WHERE project = ?", target, source)


def _find(db: Database, condition: str, *parameters: Any) -> list[Revision]:
    found = []
    for row in db.rows(f"SELECT {_COLUMNS} FROM revisions WHERE {condition}", *parameters):
        raw = Revision._make(row)
        snapshot = row[-1] and from_snapshot(json.loads(row[-1]), raw.memory, raw.project, raw.id)
        found.append(raw._replace(snapshot=snapshot))
    return found
