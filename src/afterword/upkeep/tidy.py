"""Small jobs that hooks do in passing. When there are none, this costs two queries."""

from afterword.context import Context
from afterword.memory.times import DAY
from afterword.store import activity, cursors, state


def run(ctx: Context) -> None:
    if cursors.has_spooled(ctx.activity):
        from afterword.writing import spool

        spool.drain(ctx)
    if ctx.settings.capture_retention_days:
        from afterword.capture import episodes

        episodes.expire(ctx)
    if not state.get(ctx.activity, "pruned"):
        state.put(ctx.activity, "pruned", True, DAY)
        activity.prune(ctx.activity)
