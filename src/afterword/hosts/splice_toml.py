"""Changing a TOML document in place, so that its layout and its comments stay."""

import contextlib
import re
import tomllib
from typing import Any

import tomlkit

from afterword.errors import Invalid
from afterword.hooks.signature import dig
from afterword.hosts.splice import is_same

Table = dict[str, Any]


def rewrite(text: str, wanted: Table) -> str:
    """Each attempt is read back: beside dotted keys, tomlkit can put a key in the wrong table."""
    present = tomllib.loads(text)
    for attempt in (_appended, _cut, _edited):
        with contextlib.suppress(ValueError, tomlkit.exceptions.TOMLKitError):
            written = attempt(text, present, wanted)
            if is_same(tomllib.loads(written), wanted):
                return written
    raise Invalid("its tables cannot be edited as they are laid out; give each a [header]")


def _appended(text: str, present: Table, wanted: Table) -> str:
    gap = "\n" if text.endswith("\n") else "\n\n" * bool(text)
    return text + gap + tomlkit.dumps(_additions(present, wanted))


def _additions(present: Table, wanted: Table) -> Table:
    return {
        key: _additions(present[key], value) if _are_tables(present.get(key), value) else value
        for key, value in wanted.items()
        if not is_same(present.get(key), value)
    }


def _cut(text: str, present: Table, wanted: Table) -> str:
    """Without the tables that go, but with their comments: the last is about what follows."""
    kept, goes = [], False
    for line in text.splitlines(keepends=True):
        if header := re.match(r"\s*\[+([^\]]*)", line):
            path = header[1].split(".")
            goes = dig(present, *path) is not None and dig(wanted, *path) is None
        if not goes or line.lstrip().startswith("#"):
            kept.append(line)
    return "".join(kept)


def _edited(text: str, present: Table, wanted: Table) -> str:
    _update(document := tomlkit.parse(text), present, wanted)
    return tomlkit.dumps(document)


def _update(table: Any, present: Table, wanted: Table) -> None:
    for key in present.keys() - wanted.keys():
        del table[key]
    for key, value in wanted.items():
        if _are_tables(present.get(key), value):
            _update(table[key], present[key], value)
        elif not is_same(present.get(key), value):
            table[key] = value


def _are_tables(*values: Any) -> bool:
    return all(isinstance(value, dict) for value in values)
