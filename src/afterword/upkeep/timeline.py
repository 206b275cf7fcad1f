"""What each session was given and what it saved, in order."""

from collections.abc import Sequence
from typing import NamedTuple

from afterword.context import Context, lookup
from afterword.coordination import presence
from afterword.errors import NotFound
from afterword.memory.model import RECORD, STATES, Memory
from afterword.store import activity, injections, memories, sessions
from afterword.store.injections import Injection, Verdict
from afterword.store.selection import Selection
from afterword.store.sessions import Session
from afterword.upkeep import why

_MOST_SESSIONS = 200


class Summary(NamedTuple):
    session: Session
    is_live: bool
    prompts: int
    tokens: int


class Moment(NamedTuple):
    """Has either an injection or a memory that was saved."""

    at: float
    injection: Injection | None = None
    weighed: Sequence[tuple[Verdict, Memory]] = ()
    saved: Memory | None = None


def latest(ctx: Context) -> list[Summary]:
    """This project's sessions, the last heard from first."""
    found = sessions.recent(ctx.activity, ctx.project.id, _MOST_SESSIONS)
    return _summaries(ctx, [one for one in found if _is_within_tenant(ctx, one)])


def find(ctx: Context, id: str) -> Summary:
    session = sessions.get(ctx.activity, id)
    if not (session and session.project in ctx.everywhere() and _is_within_tenant(ctx, session)):
        raise NotFound(f"there is no such session; they are kept for {activity.KEEP_DAYS} days")
    return _summaries(ctx, [session])[0]


def moments(ctx: Context, session: Session, limit: int) -> tuple[list[Moment], bool]:
    """The latest ones, oldest first, and whether there are earlier ones."""
    logged = injections.of_session(ctx.activity, session.id, limit + 1)
    found = [Moment(one.at, one) for one in logged if one.project in ctx.scope]
    its_own = Selection(ctx.scope, states=STATES, session=session.id)
    for memory in memories.every(ctx.db, its_own):
        # An episode only repeats its prompt; an automatic checkpoint is rewritten as work goes on.
        if memory.kind != "episode" and lookup.is_visible(ctx, memory):
            at = memory.updated if memory.kind == "checkpoint" else memory.created
            found.append(Moment(at, saved=memory))
    kept = sorted(found, key=lambda one: one.at)[-limit:]
    weighed = [
        one._replace(weighed=why.weighed(ctx, one.injection)) if one.injection else one
        for one in kept
    ]
    return weighed, len(found) > limit


def checkpoints(ctx: Context, limit: int) -> list[Memory]:
    return memories.of_kind(ctx.db, ctx.project.id, RECORD, "checkpoint", limit, "updated")


def _is_within_tenant(ctx: Context, session: Session) -> bool:
    return presence.visible_tenant(ctx) in (None, session.tenant)


def _summaries(ctx: Context, found: list[Session]) -> list[Summary]:
    totals = injections.totals(ctx.activity, [one.id for one in found])
    return [Summary(one, presence.is_live(one), *totals.get(one.id, (0, 0))) for one in found]
