"""The rules and the brief. Each is a hook of its own, since the client's limit is per hook."""

from afterword.context import Context, privacy
from afterword.coordination import presence
from afterword.hooks import standing_rules
from afterword.hooks.event import Event
from afterword.hooks.reply import Reply, joined
from afterword.machine import faults
from afterword.memory import limits
from afterword.memory.text import units
from afterword.recall import brief, delivery, render
from afterword.store import sessions
from afterword.upkeep import notices


def handle(ctx: Context, event: Event) -> Reply:
    reply = _rules(ctx) if event.part in ("", "rules") else Reply()
    if event.part != "rules":
        with faults.contained("brief"):
            text = _brief(ctx, event, limits.HOOK_OUTPUT - units(reply.context) - 1)
            reply = reply._replace(context=joined(reply.context, text))
    return reply


def _rules(ctx: Context) -> Reply:
    told = notices.about_faults()
    reply, loaded = standing_rules.give(ctx)
    if loaded:
        with faults.contained("notices"):
            told += notices.about_store(ctx, loaded)
    return reply._replace(message=joined(reply.message, *(f"Afterword: {one}" for one in told)))


def _brief(ctx: Context, event: Event, length: int) -> str:
    session = presence.attend(ctx, event.transcript_path, event.source or "startup")
    if event.source in ("compact", "clear"):
        sessions.new_window(ctx.activity, session.id)
    if privacy.current_pause(ctx):
        return ""
    page = render.Page(length=length, budget=ctx.settings.brief_tokens)
    brief.fill(ctx, [page])
    delivery.log(ctx, "brief", delivery.of_page(page, "in the brief"))
    return str(page)
