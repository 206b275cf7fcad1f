"""Growth and cost, as a figure for each day (UTC) up to today."""

import itertools
from typing import NamedTuple

from afterword.context import Context
from afterword.memory.times import DAY, now
from afterword.store import activity, injections, memories
from afterword.store.selection import Selection

_FEWEST_DAYS, _MOST_DAYS = 30, 365


class Point(NamedTuple):
    day: int  # since the epoch
    value: int


def growth(ctx: Context) -> list[Point]:
    """How many of today's active memories there already were, back to the first or for a year."""
    today, made = _today(), memories.count_by_day(ctx.db, Selection(ctx.scope))
    length = min(max(today - min(made, default=today) + 1, _FEWEST_DAYS), _MOST_DAYS)
    days = range(today - length + 1, today + 1)
    steps = [made.get(day, 0) for day in days]
    steps[0] += sum(number for day, number in made.items() if day < days[0])
    steps[-1] += sum(number for day, number in made.items() if day > today)  # a clock ran ahead
    return list(map(Point, days, itertools.accumulate(steps)))


def tokens(ctx: Context) -> list[Point]:
    """What was injected, for as long as the log is kept."""
    days = range(_today() - activity.KEEP_DAYS + 1, _today() + 1)
    spent = injections.tokens_by_day(ctx.activity, ctx.scope, days[0] * DAY)
    return [Point(day, spent.get(day, 0)) for day in days]


def _today() -> int:
    return int(now() // DAY)
