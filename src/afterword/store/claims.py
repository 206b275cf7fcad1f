"""Who has claimed which domain."""

from typing import NamedTuple

from afterword.memory.times import now
from afterword.store.database import Database


class Claim(NamedTuple):
    project: str
    tenant: str
    domain: str
    session: str
    task: str | None
    expires: float


def unexpired(db: Database, project: str) -> list[Claim]:
    sql = f"SELECT {', '.join(Claim._fields)} FROM claims WHERE project = ? AND expires > ?"
    return list(map(Claim._make, db.rows(f"{sql} ORDER BY domain", project, now())))


def put(db: Database, claim: Claim) -> None:
    """Call inside a transaction."""
    drop(db, claim)
    db.run("INSERT INTO claims VALUES (?, ?, ?, ?, ?, ?)", *claim)


def drop(db: Database, claim: Claim) -> None:
    db.run("DELETE FROM claims WHERE project = ? AND tenant = ? AND domain = ?", *claim[:3])


def drop_session(db: Database, session: str) -> None:
    db.run("DELETE FROM claims WHERE session = ?", session)
