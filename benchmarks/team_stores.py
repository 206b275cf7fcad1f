"""A team server's database that already holds a local store's memories, vectors included."""

import hashlib
import inspect
import shutil
import sqlite3
import sys
from contextlib import closing, contextmanager

import psycopg
from harness import CACHE, ROOT, say

from afterword.store import cluster
from afterword.store.postgres import engine

sys.path.append(str(ROOT / "tests"))
from support.postgres import Postgres

TENANT = "default"
_TABLES = (
    *("meta", "projects", "revisions", "memories", "tags", "links", "anchors"),
    *("passages", "totals"),
)
_SETTINGS = ("shared_buffers=512MB",)


@contextmanager
def in_sqlite(store, folder):
    """Yields the URL, and the size in bytes."""
    (tenant := folder / "team.db.tenants" / TENANT).mkdir(parents=True)
    shutil.copyfile(store, tenant / "memories.db")
    yield str(folder / "team.db"), store.stat().st_size


@contextmanager
def in_postgres(store, _):
    writers = (engine.PostgresStore.index_words, engine.PostgresStore.index_vector)
    format = "".join([*engine.MIGRATIONS, *map(inspect.getsource, writers)])
    code = hashlib.sha256(format.encode()).hexdigest()[:8]
    kept = store.with_name(f"{store.stem}-{code}.postgres")
    if not kept.exists():
        say(f"Copying {store.name} into PostgreSQL")
        with closing(Postgres(CACHE / "postgres", ["fsync=off", *_SETTINGS])) as postgres:
            _fill(store, postgres.url("postgres"))
            postgres.save(kept)
    with closing(Postgres(CACHE / "postgres", _SETTINGS, kept)) as postgres:
        with psycopg.connect(url := postgres.url("postgres")) as wire:
            (size,) = wire.execute("SELECT pg_database_size(current_database())").fetchone()
        yield url, size


def _fill(store, url):
    with (
        closing(cluster.connect(url)) as opened,
        opened.tenant(TENANT) as tenant,
        closing(sqlite3.connect(store)) as source,
        psycopg.connect(url, autocommit=True, options=f"-c search_path={tenant.name},public") as to,
    ):
        for table in _TABLES:
            rows = source.execute(f"SELECT * FROM {table}")
            columns = [column[0] for column in rows.description]
            with to.cursor().copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
            if table in ("revisions", "memories", "passages"):
                serial = f"pg_get_serial_sequence('{table}', '{columns[0]}')"
                to.execute(f"SELECT setval({serial}, max({columns[0]})) FROM {table}")
        # Building the graph in one go is far quicker than growing it.
        (graph,) = to.execute("SELECT pg_get_indexdef('signs_graph'::regclass)").fetchone()
        to.execute("DROP INDEX signs_graph; ANALYZE")
        rows = source.execute("SELECT id, project, heading || terms, vector FROM passages")
        while batch := rows.fetchmany(100):
            with tenant.memories.write():
                for id, project, terms, vector in batch:
                    tenant.memories.index_words(id, project, terms)
                    tenant.memories.index_vector(id, vector)
        to.execute(f"SET maintenance_work_mem = '512MB'; {graph}")
        to.execute("VACUUM ANALYZE")
