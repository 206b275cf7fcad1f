"""A checkpoint before compaction. It says nothing: output would steer the client's summary."""

from afterword.capture import milestones
from afterword.context import Context, privacy
from afterword.coordination import presence
from afterword.hooks.event import Event
from afterword.hooks.reply import Reply


def handle(ctx: Context, event: Event) -> Reply:
    session = presence.attend(ctx, event.transcript_path)
    if privacy.may_capture(ctx):
        milestones.close_window(ctx, session, f"PreCompact ({event.trigger or 'manual'})", 15)
    return Reply()
