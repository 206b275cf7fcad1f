"""Getting what can be had out of a damaged store."""

import contextlib
import os
import shutil
from collections.abc import Collection, Iterator

import apsw

from afterword.errors import StoreError
from afterword.memory.model import USER_SCOPE
from afterword.store.database import Row, marks
from afterword.store.sqlite.connection import Connection, connect
from afterword.store.sqlite.engine import SQLiteStore
from afterword.store.sqlite.examine import UNREADABLE, names_in

_DERIVED = ("tags", "links", "anchors", "passages", "totals", "signs", "words", "vocabulary")
_PAGE = 4096


def tables(db: Connection) -> list[str]:
    """Those that cannot be derived from others."""
    rows = db.rows("SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table'")
    return [name for (name,) in rows if name not in _DERIVED and not name.startswith("sqlite_")]


def pour(source: str, target: Connection, wanted: Collection[str], scratch: str) -> set[str]:
    """Add the readable rows of these tables to `target`, unless it has them.

    Returns the tables that could not be read whole. The source is read from a copy in `scratch`.
    """
    with contextlib.closing(_opened(source, scratch)) as db, target.write():
        return {table for table in wanted if not _pour_table(db, target, table)}


def _pour_table(db: apsw.Connection, target: Connection, table: str) -> bool:
    sql = "SELECT name FROM pragma_table_info(?) WHERE name <> 'seq'"  # the rows are renumbered
    try:
        present = db.execute(sql, (table,)).fetchall()
    except UNREADABLE:
        return False
    columns = [row[0] for row in target.rows(sql, table) if row in present]
    insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES {marks(columns)}"
    is_whole = bool(columns)
    for row in _rows(db, table, columns) if columns else ():
        if row is None or not _inserted(target, insert, row):
            is_whole = False
    return is_whole


def _inserted(target: Connection, sql: str, row: Row) -> bool:
    try:
        target.run(f"{sql} ON CONFLICT DO NOTHING", *row)
    except StoreError as error:
        if isinstance(error.__cause__, apsw.ConstraintError | apsw.MismatchError):
            return False
        raise
    return True


def _rows(db: apsw.Connection, table: str, columns: list[str]) -> Iterator[Row | None]:
    """None stands for a stretch that cannot be read, which is probed for its far end."""
    sql = f"SELECT rowid, {', '.join(columns)} FROM {table} WHERE rowid > ? ORDER BY rowid"
    last, misses = 0, 0
    while misses < 2500:
        try:
            for rowid, *row in db.execute(sql, (last,)):
                if rowid > last:  # a garbled page can give rows out of order, and so a loop
                    last, misses = rowid, 0
                yield tuple(row)
            return
        except (*UNREADABLE, UnicodeDecodeError):
            yield None
            last = min(last + (1 << max(0, misses - 1000) // 50), 2**62)
            misses += 1


def _opened(source: str, scratch: str) -> apsw.Connection:
    """If the schema is lost, a new store's takes its place: all begin with the same layout."""
    path = os.path.join(scratch, os.urandom(4).hex())
    for suffix in ("", "-wal"):
        if os.path.exists(source + suffix):
            shutil.copyfile(source + suffix, path + suffix)
    with open(path, "ab") as file:
        file.truncate(-(-file.tell() // _PAGE) * _PAGE)
    db = _lenient(path)
    with contextlib.suppress(*UNREADABLE):
        if "revisions" in names_in(db):
            return db
    db.close()
    with contextlib.closing(SQLiteStore(blank := path + ".blank")) as new:
        pages = new.rows("SELECT pgoffset FROM dbstat WHERE name = 'sqlite_schema'")
    with open(blank, "rb") as donor, open(path, "rb+") as file:
        for (offset,) in pages:
            donor.seek(offset)
            file.seek(offset)
            file.write(donor.read(_PAGE))
        file.seek(28)
        file.write(bytes(4))  # the number of pages, which SQLite then takes from the file's size
    return _lenient(path)


def _lenient(path: str) -> apsw.Connection:
    """Reads on where the file is shorter than it says, or its schema is partly garbled."""
    db = connect(path)
    db.config(apsw.SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1)
    db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
    return db


def drop_garbled(db: Connection) -> set[str]:
    """Remove salvaged rows whose JSON is broken. Returns the tables that had any."""
    valid = {
        "revisions": "snapshot IS NULL OR json_valid(snapshot)",
        "memories": " AND ".join(
            f"json_valid({column})" for column in ("tags", "attributes", "links", "anchors")
        ),
    }
    return {
        table for table, test in valid.items() if db.run(f"DELETE FROM {table} WHERE NOT ({test})")
    }


def memory_ids(db: Connection) -> list[str]:
    return [id for (id,) in db.rows("SELECT id FROM memories UNION SELECT memory FROM revisions")]


def nameless_projects(db: Connection) -> list[str]:
    sql = "SELECT DISTINCT project FROM memories WHERE project NOT IN (SELECT id FROM projects)"
    return [id for (id,) in db.rows(sql) if id != USER_SCOPE]
