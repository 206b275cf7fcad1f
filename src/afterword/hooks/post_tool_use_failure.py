"""The error guard, and the fix that worked before."""

from afterword.capture import errors
from afterword.context import Context, privacy
from afterword.coordination import presence
from afterword.hooks.event import Event
from afterword.hooks.reply import Reply


def handle(ctx: Context, event: Event) -> Reply:
    presence.attend(ctx, event.transcript_path)
    interrupted = event.is_interrupt or event.error.startswith("[Request interrupted")
    if interrupted or not privacy.may_capture_now(ctx, event.command, event.file):
        return Reply()
    call = f"{event.tool_name} {event.file}".strip()
    return Reply(errors.on_failure(ctx, event.error, event.command, call))
