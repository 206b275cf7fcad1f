"""Which sessions are at work. Hook events keep a session visible; nothing polls."""

import os

from afterword.context import Context
from afterword.machine import processes
from afterword.memory.text import one_line, printable
from afterword.memory.times import MINUTE, now
from afterword.store import sessions, state
from afterword.store.sessions import Session

DEFAULT_ROLE, DEFAULT_TENANT = "executor", "default"
SILENCE = 30 * MINUTE
_HEARTBEAT = 20  # seconds; events in between write nothing


def role_name(text: str) -> str:
    return "_".join(printable(text).lower().replace("-", " ").split())[:60]


def own_role() -> str:
    return role_name(os.environ.get("AFTERWORD_ROLE", "")) or DEFAULT_ROLE


def own_tenant() -> str:
    return one_line(printable(os.environ.get("AFTERWORD_TENANT", "")))[:60] or DEFAULT_TENANT


def attend(ctx: Context, transcript: str = "", source: str = "") -> Session:
    """Register the caller's session, or note that it is alive. `source` is SessionStart's."""
    id, db = ctx.actor.session or "unknown", ctx.activity
    known = sessions.get(db, id)
    current = known and known.project == ctx.project.id and not (known.ended or known.settled)
    unchanged = known and current and transcript in ("", known.transcript)
    if known and unchanged and not source and now() - known.seen < _HEARTBEAT:
        return known
    ctx.try_to_enrol()
    pid, checkout = ctx.actor.pid, ctx.checkout
    with db.write():
        session = sessions.get(db, id) or _newcomer(ctx, id, source)
        session = session._replace(
            project=ctx.project.id,
            pid=pid if source or not session.pid else session.pid,
            attended=processes.is_attended() if source else session.attended,
            root=checkout and checkout.root,
            branch=checkout and checkout.branch(),
            transcript=transcript or session.transcript,
            seen=now(),
            ended=None,
            settled=False,
        )
        sessions.put(db, session)
    return session


def is_running(session: Session) -> bool:
    return not session.ended and (not session.pid or processes.is_running(session.pid))


def is_live(session: Session) -> bool:
    return now() - session.seen < SILENCE and is_running(session)


def live(ctx: Context, tenant: str | None) -> list[Session]:
    """This project's agents, the latest first; of every tenant if none is given."""
    recent = sessions.recent(ctx.activity, ctx.project.id, 200, now() - SILENCE)
    return [one for one in recent if tenant in (None, one.tenant) and is_live(one)]


def _newcomer(ctx: Context, id: str, source: str) -> Session:
    db, tenant, role, pid = ctx.activity, own_tenant(), own_role(), ctx.actor.pid
    counter = f"runs.{ctx.project.id}.{tenant}.{role}"
    state.put(db, counter, run := state.get(db, counter, 0) + 1, None)
    before = sessions.of_client(db, pid) if pid and source == "clear" else None
    if before and not before.ended:
        sessions.update(db, before.id, ended=now())
    return Session(
        *(id, ctx.project.id, tenant, role, run, pid, processes.is_attended()),
        root=None,
        branch=None,
        transcript=None,
        previous=before and before.id,
        task=None,
        started=now(),
        seen=now(),
    )
