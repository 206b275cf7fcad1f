"""Work passed to a later session. A handoff is a memory, so it stays searchable once taken."""

from afterword.context import Context
from afterword.coordination import presence
from afterword.errors import Invalid
from afterword.memory.model import RECORD, Memory
from afterword.store import memories, sessions
from afterword.store.sessions import Session
from afterword.writing.commit import commit
from afterword.writing.draft import Draft

ANY = "any"
_WAITING = 0.9  # its importance until it is taken, by which the index finds it among the rest


def addressed(draft: Draft, sender: Session, role: str) -> Draft:
    if not (to := presence.role_name(role)):
        raise Invalid(f'a handoff goes to a role, such as {presence.DEFAULT_ROLE}, or to "{ANY}"')
    attributes = {**(draft.attributes or {}), "to": to, "from": sender.agent}
    return draft._replace(kind="handoff", attributes=attributes, importance=_WAITING)


def pending(ctx: Context, tenant: str | None) -> list[Memory]:
    """Oldest first; of every tenant if none is given."""
    found = memories.of_kind(ctx.db, ctx.project.id, RECORD, "handoff", 100, "importance")
    waiting = [one for one in found if "to" in one.attributes and "taken_by" not in one.attributes]
    mine = [one for one in waiting if tenant in (None, one.attributes.get("tenant"))]
    return sorted(mine, key=lambda one: one.created)


def take(ctx: Context, session: Session, source: str) -> Memory | None:
    """At most one, which no other session then gets: the check and the mark are one transaction."""
    offers = [one for one in pending(ctx, session.tenant) if _is_for(ctx, one, session, source)]
    for offer in sorted(offers, key=lambda one: one.session not in (session.id, session.previous)):
        with ctx.db.write():
            current = memories.get(ctx.db, offer.id)
            if current and current.state == "active" and "taken_by" not in current.attributes:
                attributes = {**current.attributes, "taken_by": session.agent}
                taken = current._replace(attributes=attributes, importance=0.5)
                return commit(ctx, current, taken, "take")
    return None


def _is_for(ctx: Context, handoff: Memory, session: Session, source: str) -> bool:
    facts, is_own = handoff.attributes, handoff.session == session.id
    if facts["to"] not in (ANY, session.role):
        return False
    if "event" not in facts:  # written on purpose, for a session that has not begun
        return not is_own and source != "compact"
    if is_own or source == "compact":
        return is_own and source == "compact"
    # An automatic one belongs to its work tree, to a person, and to its terminal while that runs.
    if facts.get("root") != session.root or (facts.get("attended") and not session.attended):
        return False
    maker = sessions.get(ctx.activity, handoff.session or "")
    return not (maker and maker.pid and maker.pid != session.pid and presence.is_running(maker))
