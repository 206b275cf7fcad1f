"""Gated recall for a prompt."""

from afterword.context import Context, privacy
from afterword.coordination import presence
from afterword.hooks.event import Event
from afterword.hooks.reply import Reply
from afterword.machine import faults
from afterword.memory.text import cut
from afterword.recall import delivery


def handle(ctx: Context, event: Event) -> Reply:
    if privacy.current_pause(ctx):
        return Reply()
    with faults.contained("presence"):
        presence.attend(ctx, event.transcript_path)
    found = delivery.for_prompt(ctx, event.prompt, delivery.already_shown(ctx))
    text = delivery.deliver(ctx, "prompt", found, event.prompt)
    names = [f"{cut(one.title, 50)} [{one.citation}]" for one in found.memories[:3]]
    more = f" and {len(found.memories) - 3} more" if len(found.memories) > 3 else ""
    shown = names and ctx.settings.recall_show
    return Reply(text, f"Afterword recalled: {' · '.join(names)}{more}" if shown else "")
