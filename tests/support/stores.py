"""Small stores of other tools, made from their documented formats, and what came of them."""

import json
import zipfile

import apsw

JUNE = 1780272000  # 2026-06-01


def database(path, **tables):
    """Each table has the columns that its rows name. Lists are stored as JSON text."""
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = apsw.Connection(str(path))
    connection.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF").fetchall()
    for table, rows in tables.items():
        columns = list(dict.fromkeys(name for row in rows for name in row)) or ["id"]
        connection.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
        for row in rows:
            values = [json.dumps(v) if isinstance(v, list) else v for v in map(row.get, columns)]
            connection.execute(
                f"INSERT INTO {table} VALUES ({','.join('?' * len(values))})", values
            )
    connection.close()
    return path


def folder(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def archive(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, content in files.items():
            zipped.writestr(name, content if isinstance(content, str) else json.dumps(content))
    return path


def lines(path, *records):
    path.write_text("".join(f"{json.dumps(one)}\n" for one in records), encoding="utf-8")
    return path


def knowledgebase(path):
    columns = ("id", "project_id", "type", "title", "body", "tags", "created", "updated")
    entries = [
        (
            1,
            1,
            "decision",
            "Invoices are immutable",
            "Auditors insist.",
            "tax,Law",
            JUNE,
            JUNE + 60,
        ),
        (2, 2, "question", "Why is the feed slow?", "", "", JUNE + 0.5, JUNE + 0.5),
    ]
    return database(
        path,
        projects=[{"id": 1, "name": "shop"}, {"id": 2, "name": "blog"}],
        entries=[dict(zip(columns, entry, strict=True)) for entry in entries],
    )


def exported(world, **options):
    """Every memory by its title. No title may come twice."""
    records = list(map(json.loads, world.run("export", **options).stdout.splitlines()))
    found = {one["title"]: one for one in records}
    assert len(found) == len(records), [one["title"] for one in records]
    return found


def links_of(found):
    titles = {one["id"]: title for title, one in found.items()}
    return {
        (title, link["relation"], titles[link["target"]])
        for title, one in found.items()
        for link in one["links"]
    }


def outcomes(report):
    names = ("imported", "updated", "proposed", "skipped", "refused")
    return {name: report[name] for name in names if report[name]}
