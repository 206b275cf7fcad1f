"""The final capture. The client may allow only 1.5 s; the next session does what is left."""

from afterword.capture import milestones
from afterword.context import Context, privacy
from afterword.coordination import presence
from afterword.hooks.event import Event
from afterword.hooks.reply import Reply
from afterword.store import sessions


def handle(ctx: Context, event: Event) -> Reply:
    session = presence.attend(ctx, event.transcript_path)
    presence.leave(ctx, session)
    cause = f"SessionEnd ({event.reason or 'other'})"
    if not privacy.may_capture(ctx) or milestones.close_window(ctx, session, cause, 0.5):
        sessions.update(ctx.activity, session.id, settled=True)
    return Reply()
