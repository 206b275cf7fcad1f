"""JSON records: our own export, or any objects with a title or a body."""

import os
from collections.abc import Iterator
from typing import Any

from afterword.context import Context
from afterword.errors import Invalid
from afterword.exchange import fields, reading
from afterword.exchange.entry import Entries, Entry, Omitted


def read(ctx: Context, path: str) -> Entries:
    return (one if isinstance(one, Omitted) else entry(*one, path) for one in records(path))


def records(path: str) -> Iterator[tuple[str, dict[str, Any]] | Omitted]:
    with reading.open_text(path) as file:
        for line, found in reading.json_objects(file):
            if isinstance(found, Invalid):
                yield Omitted(f"line {line}", "refused", str(found))
            elif (listed := _wrapped(found)) is not None:
                yield from ((f"item {number}", one) for number, one in enumerate(listed, 1))
            else:
                yield f"line {line}", found


def _wrapped(found: dict[str, Any]) -> list[dict[str, Any]] | None:
    """The records of a listing such as `{"items": [...]}`."""
    for name in ("items", "memories", "records", "entries", "results", "data"):
        listed = found.get(name)
        if isinstance(listed, list) and not {"title", "body"} & found.keys():
            return listed if all(isinstance(one, dict) for one in listed) else None
    return None


def entry(where: str, record: dict[str, Any], path: str) -> Entry:
    given = fields.named(record)
    if given.get("id") not in (None, ""):  # two files may each have a record 1
        return Entry(where, given, f"record:{os.path.basename(path)}:{given['id']}")
    return Entry(where, given, f"name:{given['name']}" if given.get("name") else None)
