"""The daily cap on calls to a summariser."""

import time

from afterword.context import Context
from afterword.memory.times import DAY
from afterword.store import state


def used_today(ctx: Context) -> int:
    return int(state.get(ctx.activity, _today(), 0))


def take(ctx: Context) -> bool:
    with ctx.activity.write():
        if (used := used_today(ctx)) >= ctx.settings.summary_daily_cap:
            return False
        state.put(ctx.activity, _today(), used + 1, 2 * DAY)
    return True


def _today() -> str:
    return time.strftime("summaries.%Y-%m-%d")
