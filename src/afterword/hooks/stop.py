"""The end of a turn, not of the session: record the exchange, and apply the save policy."""

from afterword.capture import save_policy
from afterword.capture.ingest import ingest
from afterword.context import Context, privacy
from afterword.coordination import presence
from afterword.hooks.event import Event
from afterword.hooks.reply import Reply
from afterword.machine import faults
from afterword.recall import delivery
from afterword.upkeep import backup, tidy

_SECONDS = 10


def handle(ctx: Context, event: Event) -> Reply:
    privacy.note_switch(ctx, event.session_id)
    session = presence.attend(ctx, event.transcript_path)
    if not privacy.may_capture(ctx):
        return Reply()
    position = ingest(ctx, event.transcript_path, _SECONDS, event.last_assistant_message)
    if privacy.current_pause(ctx):
        return Reply()
    delivery.mark_shown(ctx, position.stored)  # the conversation itself holds them
    tidy.run(ctx)
    if not ctx.loader:  # a command hook, so this session may have no server to see to it
        with faults.contained("backup"):
            backup.take_if_due(ctx.databases, in_a_hurry=True)
    answer, again = event.last_assistant_message, event.stop_hook_active
    asked = save_policy.request(ctx, session, position, answer, again)
    # A block is displayed as a problem, and context as a remark. Both get one more answer.
    return Reply(block=asked) if asked == save_policy.DEMAND else Reply(asked)
