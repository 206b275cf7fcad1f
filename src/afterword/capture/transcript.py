"""Streaming a transcript's rows. The format is the client's own, so anything unknown is skipped."""

import json
import re
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

Row = dict[str, Any]

_LONGEST = 2_000_000
_WANTED = rb'"type": ?"(?:user|assistant|queued_command|hook_additional_context)"'


def rows(file: BinaryIO, offset: int) -> Iterator[tuple[int, Row | None]]:
    """For each whole line, the offset of the next and its row, if that is one worth parsing."""
    file.seek(offset)
    wanted = re.compile(_WANTED).search
    while line := file.readline(_LONGEST):
        if len(line) == _LONGEST and not line.endswith(b"\n"):
            line = _without_middle(file, line)
        row = _parse(line) if wanted(line) else None
        if row is None and not line.endswith(b"\n"):
            return  # still being written
        yield file.tell(), row


def stamp(file: BinaryIO, offset: int) -> int:
    """Differs if the file has been rewritten up to this offset."""
    file.seek(0)
    start = file.read(min(offset, 1024))
    file.seek(max(offset - 1024, 0))
    return zlib.crc32(start + file.read(min(offset, 1024)))


def _without_middle(file: BinaryIO, head: bytes) -> bytes:
    """A line is huge because of one string, so its ends are still JSON. No escape has a space."""
    tail = head[-65536:]
    while not tail.endswith(b"\n") and (more := file.readline(_LONGEST)):
        tail = (tail + more)[-65536:]
    head = head[:65536]
    return head[: head.rfind(b" ", 60000)].rstrip(b"\\") + tail[max(tail.find(b" ", 0, 5000), 0) :]


def _parse(line: bytes) -> Row | None:
    try:
        row = json.loads(line.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) else None
