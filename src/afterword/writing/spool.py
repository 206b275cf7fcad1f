"""Captured memories wait in the activity database when a hook cannot wait for the store's lock."""

from afterword.context import Context
from afterword.errors import Busy, Invalid
from afterword.machine import faults
from afterword.memory.model import Memory
from afterword.memory.redact import redact_all
from afterword.memory.times import now
from afterword.store import cursors
from afterword.writing.draft import Draft
from afterword.writing.save import record


def keep(ctx: Context, draft: Draft, *, distinct: bool = True) -> Memory | None:
    """Like `record`, but None also means that it will be stored later."""
    try:
        return record(ctx, draft, distinct=distinct)
    except Busy:
        dated = draft._replace(at=draft.at or now(), session=draft.session or ctx.actor.session)
        cursors.spool(ctx.activity, _keys(ctx)[0], [redact_all(dated._asdict()), distinct])
        return None


def drain(ctx: Context) -> None:
    for id, (fields, distinct) in cursors.spooled(ctx.activity, _keys(ctx)):
        try:
            record(ctx, Draft(**fields), distinct=distinct)
        except (Invalid, TypeError) as error:
            faults.record("capture", error)
        cursors.unspool(ctx.activity, id)


def _keys(ctx: Context) -> list[str]:
    """The lock may also have kept a new project from getting an id."""
    return [ctx.capture_key, f"at:{ctx.project_name or (ctx.checkout and ctx.checkout.main_root)}"]
