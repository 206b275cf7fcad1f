"""What an exchange leaves in the store, and for how long."""

from afterword.capture import traces, words
from afterword.capture.exchange import Exchange
from afterword.context import Context
from afterword.memory.checks import title_from
from afterword.memory.model import RECORD
from afterword.memory.speech import is_chatter
from afterword.memory.text import cut, one_line
from afterword.memory.times import DAY, now
from afterword.store import memories
from afterword.writing.commit import erase
from afterword.writing.draft import Draft


def drafts(ctx: Context, exchange: Exchange, until: float = float("inf")) -> list[Draft]:
    """The person's statements, then the episode. `until` is when the next exchange began."""
    if exchange.off_limits:
        return []
    found = words.drafts(ctx, exchange.prompt, exchange.at, exchange.branch)
    files = traces.describe(ctx, exchange.files, exchange.at, until) if exchange.calls else []
    chatter = is_chatter(exchange.prompt)
    told = sum(len(f"{one.title}{one.body}") for one in found)
    only_told = found and len(exchange.prompt) < told + 40 and len(exchange.answer) < 600
    if exchange.at < _oldest_kept(ctx) or (not files and (chatter or only_told)):
        return found
    title = title_from(one_line(exchange.answer if chatter else exchange.prompt)) or "Edits"
    parts = (
        files and f"Changed: {traces.listed(files, 30)}",
        one_line(exchange.prompt) != title and f"Asked: {cut(exchange.prompt, 2000)}",
        exchange.answer and f"Answer: {cut(exchange.answer, 4000)}",
    )
    episode = Draft(
        title=title,
        body="\n\n".join(part for part in parts if isinstance(part, str) and part),
        kind="episode",
        ring=RECORD,
        id=exchange.episode,
        at=exchange.at,
        branch=exchange.branch or None,
    )
    return [*found, episode]


def expire(ctx: Context) -> None:
    """Erase a few captured records that are past their retention and that nobody has touched."""
    if oldest := _oldest_kept(ctx):
        for memory in memories.captured_before(ctx.db, ctx.project.id, oldest, 50):
            with ctx.db.write():
                erase(ctx, memory)


def _oldest_kept(ctx: Context) -> float:
    days = ctx.settings.capture_retention_days
    return max(now() - days * DAY, 0) if days else 0
