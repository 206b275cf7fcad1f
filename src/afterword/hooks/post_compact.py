"""Keeps the client's own summary."""

from afterword.capture import milestones
from afterword.context import Context, privacy
from afterword.coordination import presence
from afterword.hooks.event import Event
from afterword.hooks.reply import Reply
from afterword.recall import delivery


def handle(ctx: Context, event: Event) -> Reply:
    session = presence.attend(ctx, event.transcript_path)
    if privacy.may_capture_now(ctx):
        kept = milestones.keep_client_summary(ctx, session, event.compact_summary, event.trigger)
        delivery.mark_shown(ctx, [kept] if kept else [])
    return Reply()
