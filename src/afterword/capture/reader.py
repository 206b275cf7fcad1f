"""From a place in a transcript onwards, the exchanges that may be captured."""

import time
from collections.abc import Iterator
from typing import Any, BinaryIO

from afterword.capture import transcript, turns, words
from afterword.capture.exchange import Exchange
from afterword.context import Context, privacy
from afterword.store import pauses, revisions


class Reader:
    """`offset` and `open` are all that is needed to go on later from where this one stopped."""

    def __init__(self, ctx: Context, offset: int = 0, open: Exchange | None = None) -> None:
        self.offset, self.open, self.is_behind = offset, open, False
        self._ctx = ctx
        self._pauses = pauses.affecting(ctx.db, ctx.actor.session)
        self._seen = {open.id} if open else set()

    def exchanges(
        self, file: BinaryIO, deadline: float = float("inf"), stop: float = float("inf")
    ) -> Iterator[Exchange]:
        """Each exchange as the next prompt ends it. The last one stays `open`."""
        for offset, row in transcript.rows(file, self.offset):
            if offset > stop or time.monotonic() > deadline:
                self.is_behind = True
                return
            ended = self._take(row) if row else None
            self.offset = offset
            if ended:
                yield ended

    def _take(self, row: transcript.Row) -> Exchange | None:
        ended = None
        for turn in turns.of(row):
            if turn.what == "prompt" or (turn.what == "aside" and not self.open):
                ended, self.open = self.open, Exchange(row, turn.text)
                if self.open.id in self._seen or self.open.prompt.startswith("/afterword"):
                    self.open.withhold(is_sensitive=False)
                elif self._was_purged(self.open):
                    self.open.withhold()
                self._seen.add(self.open.id)
            elif self.open:
                self.open.take(turn, self._is_excluded)
            spoken = turn.text if turn.what in ("prompt", "aside") else ""
            if self.open and spoken and privacy.mentions_excluded(self._ctx, spoken):
                self.open.withhold()
            if self.open and not self.open.closed:
                self._date(self.open, row)
        return ended

    def _was_purged(self, exchange: Exchange) -> bool:
        """Its text must not come back in a cursor, a checkpoint or a summary."""
        said = (draft.id or "" for draft in words.drafts(self._ctx, exchange.prompt))
        return any(revisions.was_purged(self._ctx.db, id) for id in (exchange.episode, *said))

    def _date(self, exchange: Exchange, row: transcript.Row) -> None:
        exchange.last_at = max(exchange.last_at, turns.time_of(row))
        paused = any(pause.overlaps(exchange.at, exchange.last_at) for pause in self._pauses)
        if paused or self._is_excluded({"path": turns.text(row, "cwd")}):
            exchange.withhold()

    def _is_excluded(self, arguments: dict[str, Any]) -> bool:
        if not self._ctx.settings.capture_exclude:
            return False
        paths = [turns.text(arguments, key) for key in ("file_path", "notebook_path", "path")]
        return privacy.names_excluded(self._ctx, turns.text(arguments, "command"), *paths)
