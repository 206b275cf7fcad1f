"""Capturing what is new in a transcript. Repeating any of it adds nothing."""

import os
import time
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

from afterword.capture import episodes, transcript
from afterword.capture.exchange import Exchange
from afterword.capture.progress import Progress
from afterword.capture.reader import Reader
from afterword.context import Context, privacy
from afterword.memory.model import Memory
from afterword.store import cursors
from afterword.writing.draft import Draft
from afterword.writing.save import record
from afterword.writing.spool import keep

_BATCH = 100
_TAIL = 1_000_000


class Position(NamedTuple):
    progress: Progress = Progress()
    latest: Exchange | None = None
    offset: int = 0
    is_behind: bool = False
    stored: tuple[Memory, ...] = ()  # the last few


def ingest(
    ctx: Context,
    path: str,
    seconds: float,
    answer: str = "",
    on_batch: Callable[[int], None] = lambda offset: None,
) -> Position:
    """Read on from the cursor for at most about `seconds`.

    `answer` is the agent's last message, which at Stop is often not yet in the file.
    """
    if not path or not os.path.isfile(path):
        return Position()
    with open(path, "rb") as file:
        reader, progress = resume(ctx, path, file)
        deadline, paused = time.monotonic() + seconds, privacy.current_pause(ctx) is not None
        batch: list[Draft] = []
        for exchange in reader.exchanges(file, deadline):
            if not paused:
                progress = progress.after(exchange)
                batch += episodes.drafts(ctx, exchange, reader.open.at if reader.open else 0)
            if len(batch) >= _BATCH:
                _store_together(ctx, batch)
                _save(ctx, path, file, reader, progress)
                on_batch(reader.offset)
                batch = []
        latest, newest = reader, progress
        if reader.is_behind and not paused:  # the end matters most; a later hook fills the gap
            latest = Reader(ctx, max(reader.offset, os.path.getsize(path) - _TAIL))
            for exchange in latest.exchanges(file):
                newest = newest.after(exchange)
        if latest.open and paused:
            latest.open.withhold()
        elif latest.open:
            if answer and not (
                latest.open.answered or latest.open.closed or latest.open.off_limits
            ):
                latest.open.hear(answer)
            batch += episodes.drafts(ctx, latest.open)
        if len(batch) > 5:
            _store_together(ctx, batch[:-5])
        stored = [keep(ctx, draft, distinct=draft.kind == "episode") for draft in batch[-5:]]
        _save(ctx, path, file, reader, progress)
    found = tuple(filter(None, stored))
    return Position(newest.after(latest.open), latest.open, reader.offset, reader.is_behind, found)


def resume(ctx: Context, path: str, file: BinaryIO) -> tuple[Reader, Progress]:
    """From the start, if the file is not the one that the cursor was in."""
    cursor = cursors.get(ctx.activity, path)
    if not cursor or cursor["stamp"] != transcript.stamp(file, cursor["offset"]):
        return Reader(ctx), Progress()
    progress = {key: value for key, value in cursor["progress"].items() if key in Progress._fields}
    open = cursor["open"] and Exchange.restore(cursor["open"])
    return Reader(ctx, cursor["offset"], open), Progress(**progress)


def _store_together(ctx: Context, batch: list[Draft]) -> None:
    """If the store is locked, this fails before the cursor moves."""
    ctx.enrol()
    with ctx.db.write():
        for draft in batch:
            record(ctx, draft, distinct=draft.kind == "episode")


def _save(ctx: Context, path: str, file: BinaryIO, reader: Reader, progress: Progress) -> None:
    cursor = {
        "offset": reader.offset,
        "stamp": transcript.stamp(file, reader.offset),
        "open": reader.open and vars(reader.open),
        "progress": progress._asdict(),
    }
    cursors.put(ctx.activity, path, cursor)
    file.seek(reader.offset)
