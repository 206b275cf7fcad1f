"""Whether anchored code is fresh, changed or gone in one work tree."""

import functools
import os
from collections.abc import Sequence
from typing import NamedTuple

from afterword.anchors import renames, source, symbols
from afterword.machine.checkout import Checkout
from afterword.memory.model import Anchor

FRESH, CHANGED, GONE = "fresh", "changed", "gone"
_MOST_FILES = 200


class Finding(NamedTuple):
    status: str
    path: str  # where the code is now, or else where it was


def judge(checkout: Checkout, anchor: Anchor) -> Finding:
    here = _judge_file(checkout, anchor, anchor.path)
    if here != GONE or not checkout.git_dir:
        return Finding(here, anchor.path)
    moves, touched = renames.since(checkout, anchor.commit)
    renamed = moves.get(anchor.path)
    if renamed and (there := _judge_file(checkout, anchor, renamed)) != GONE:
        return Finding(there, renamed)
    if anchor.lines and (not anchor.start or source.clues_in(anchor.lines)):
        for path in touched[:_MOST_FILES]:
            if _judge_file(checkout, anchor, path) == FRESH:
                return Finding(FRESH, path)
    return Finding(GONE, anchor.path)


def whereabouts(lines: Sequence[str], anchor: Anchor) -> tuple[int, int]:
    """The lines that the anchored range has most likely become."""
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
    if (at := source.hashes(lines).find(wanted := source.hashes_in(anchor.lines))) >= 0:
        return numbers[at // 7], numbers[(at + len(wanted)) // 7 - 1]
    first, length = anchor.start or 1, (anchor.end or 1) - (anchor.start or 1)
    clues = source.clues_in(anchor.lines)
    marks = [number for number in numbers if clues & source.evidence([lines[number - 1]])] or [
        first
    ]
    near = max(([m for m in marks if 0 <= m - one <= 2 * length] for one in marks[:200]), key=len)
    return near[0], max(near[-1], near[0] + length)


def _judge_file(checkout: Checkout, anchor: Anchor, path: str) -> str:
    try:
        stat = os.stat(os.path.join(checkout.root, path))
    except (OSError, ValueError):
        return GONE
    return _judge_version(
        checkout, anchor, path, (stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size)
    )


@functools.lru_cache(maxsize=2048)
def _judge_version(checkout: Checkout, anchor: Anchor, path: str, _version: object) -> str:
    if not anchor.lines:
        return FRESH if checkout.relative(path) else GONE
    if (lines := source.read(checkout, path)) is None:
        return GONE
    if not anchor.start:
        return FRESH if source.whole(lines) == anchor.lines else CHANGED
    wanted = source.hashes_in(anchor.lines)
    if anchor.symbol and (span := symbols.find(lines, anchor.symbol)):
        return FRESH if source.hashes(lines[span[0] - 1 : span[1]]) == wanted else CHANGED
    if wanted in source.hashes(lines):
        return FRESH
    clues = source.clues_in(anchor.lines)
    # A symbol that is no longer defined was at best renamed, which leaves most of its lines.
    needed = len(clues) * (0.5 if anchor.symbol else 0.25)
    remaining = len(clues & source.evidence(lines))
    return CHANGED if remaining >= needed and (remaining or not anchor.symbol) else GONE
