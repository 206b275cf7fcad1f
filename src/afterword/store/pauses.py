"""When capture was paused. Durable, so that a catch-up months later still skips that time."""

from typing import NamedTuple

from afterword.store.database import Database


class Pause(NamedTuple):
    session: str | None  # None: every session
    origin: str
    started: float
    ended: float | None

    def overlaps(self, start: float, stop: float) -> bool:
        return self.started <= stop and (self.ended is None or start < self.ended)


def affecting(db: Database, session: str | None, since: float = 0) -> list[Pause]:
    sql = (
        "SELECT session, origin, started, ended FROM pauses"
        " WHERE (session IS NULL OR session = ?) AND (ended IS NULL OR ended > ?)"
    )
    return list(map(Pause._make, db.rows(sql, session or "", since)))


def begin(db: Database, pause: Pause) -> None:
    db.run("INSERT INTO pauses (session, origin, started, ended) VALUES (?, ?, ?, ?)", *pause)


def end(db: Database, session: str | None, at: float) -> None:
    where = "coalesce(session, '') = ? AND (ended IS NULL OR ended > ?)"
    db.run(f"UPDATE pauses SET ended = ? WHERE {where}", at, session or "", at)
