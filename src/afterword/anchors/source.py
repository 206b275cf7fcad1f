"""Reading source files, and fingerprints that survive moving and re-indenting."""

import os
import re
import zlib
from collections.abc import Sequence

from afterword.machine.checkout import Checkout
from afterword.machine.files import read_text

_MOST_BYTES = 2_000_000
_NO_CLUE = "000000"


def read(checkout: Checkout, path: str) -> list[str] | None:
    """None unless it is a regular file inside the project, wherever its links lead."""
    full = os.path.join(checkout.root, path)
    if checkout.relative(path) is None or not os.path.isfile(full):
        return None
    try:
        return re.split(r"\r?\n", (read_text(full, _MOST_BYTES) or "").rstrip("\r\n"))
    except OSError:
        return None


def whole(lines: Sequence[str]) -> str:
    return f"{zlib.crc32(''.join(''.join(lines).split()).encode()):08x}"


def part(lines: Sequence[str], start: int, end: int) -> str:
    """For each non-blank line from `start` to `end`, its hash and then a clue.

    A clue is what set the line apart from the rest of its file: its first two tokens, or failing
    that all of it. Clues tell code that was edited from code that was deleted.
    """
    elsewhere = evidence([*lines[: start - 1], *lines[end:]])
    return "".join(
        _hash(line) + next((c for c in (_head(line), _hash(line)) if c not in elsewhere), _NO_CLUE)
        for line in lines[start - 1 : end]
        if line.strip()
    )


def hashes(lines: Sequence[str]) -> str:
    return "".join(f"{_hash(line)} " for line in lines if line.strip())


def hashes_in(fingerprint: str) -> str:
    return "".join(f"{fingerprint[at : at + 6]} " for at in range(0, len(fingerprint), 12))


def clues_in(fingerprint: str) -> set[str]:
    return {fingerprint[at : at + 6] for at in range(6, len(fingerprint), 12)} - {_NO_CLUE}


def evidence(lines: Sequence[str]) -> set[str]:
    return {clue for line in lines for clue in (_head(line), _hash(line))}


def _hash(line: str) -> str:
    return f"{zlib.crc32(''.join(line.split()).encode()) & 0xFFFFFF:06x}"


def _head(line: str) -> str:
    return _hash("".join(re.findall(r"\w+|\S", line.lstrip()[:120])[:2]))
