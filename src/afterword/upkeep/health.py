"""Memory health: a score from 0 to 100, with what lowers it and what to do about each."""

from typing import NamedTuple

from afterword.capture import save_policy
from afterword.context import Context
from afterword.coordination import presence
from afterword.machine import faults
from afterword.memory.model import RINGS
from afterword.memory.text import count
from afterword.recall import rules
from afterword.store import memories
from afterword.store.selection import Selection
from afterword.upkeep import review


class Cause(NamedTuple):
    cause: str
    points: int
    detail: str
    remedy: str


class Health(NamedTuple):
    score: int
    causes: list[Cause]


def assess(ctx: Context) -> Health:
    """An agent hears of its own session; a person, of every live one."""
    live = presence.live(ctx, None)
    live = [one for one in live if one.id == ctx.actor.session] or live
    fill = round(max((one.fill or 0 for one in live), default=0))
    unsaved = sum(save_policy.has_unsaved_work(ctx, one) for one in live)
    raw = memories.count(ctx.db, Selection(ctx.scope, RINGS[2:], kinds=("raw",)))
    doubtful, waiting = len(review.doubtful(ctx)), len(rules.proposals(ctx))
    failed = len(faults.open_faults()) if ctx.checkout else 0  # a server's are not a tenant's
    in_review = "go through " + ("the Review page" if ctx.is_shared else "`afterword review`")
    causes = [
        Cause(
            "context fill",
            min(max(fill - 50, 0) * 2 // 3, 30),
            f"a context window is {fill}% full",
            "save a `checkpoint`, then /compact or /clear",
        ),
        Cause(
            "unsaved work",
            15 if unsaved else 0,
            f"{count(unsaved, 'session')} did much since last saving",
            "`remember` what was decided, or save a `checkpoint`",
        ),
        Cause("raw backlog", min(2 * raw, 15), f"{count(raw, 'raw entry')} unsorted", in_review),
        Cause(
            "doubtful beliefs",
            min(3 * doubtful, 15),
            f"{count(doubtful, 'belief')} of low confidence",
            "confirm each with `revise`, or forget it",
        ),
        Cause(
            "pending proposals",
            min(5 * waiting, 15),
            f"{count(waiting, 'rule')} proposed",
            in_review,
        ),
        Cause(
            "faults",
            min(10 * failed, 30),
            f"{count(failed, 'fault')} this week",
            "run `afterword doctor`",
        ),
    ]
    causes = sorted((one for one in causes if one.points), key=lambda one: -one.points)
    return Health(max(100 - sum(one.points for one in causes), 0), causes)
