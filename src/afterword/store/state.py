"""Small disposable values and leases, in the activity database."""

import json
from typing import Any

from afterword.memory.times import DAY, now
from afterword.store.database import Database


def get(db: Database, key: str, default: Any = None) -> Any:
    sql = "SELECT value FROM state WHERE key = ? AND (expires IS NULL OR expires > ?)"
    found = db.value(sql, key, now())
    return default if found is None else json.loads(found)


def put(db: Database, key: str, value: Any, lifetime: float | None = 30 * DAY) -> None:
    db.run(
        "INSERT INTO state VALUES (?, ?, ?)"
        " ON CONFLICT (key) DO UPDATE SET value = excluded.value, expires = excluded.expires",
        *(key, json.dumps(value, ensure_ascii=False), lifetime and now() + lifetime),
    )


def drop(db: Database, key: str) -> None:
    db.run("DELETE FROM state WHERE key = ?", key)


def lease(db: Database, key: str, holder: str, seconds: float) -> bool:
    """Take or renew a lease, unless somebody else holds it."""
    return bool(
        db.run(
            "INSERT INTO state VALUES (?, ?, ?)"
            " ON CONFLICT (key) DO UPDATE SET value = excluded.value, expires = excluded.expires"
            " WHERE state.value = excluded.value OR state.expires <= ?",
            *(key, json.dumps(holder), now() + seconds, now()),
        )
    )


def release(db: Database, key: str, holder: str) -> None:
    db.run("DELETE FROM state WHERE key = ? AND value = ?", key, json.dumps(holder))
