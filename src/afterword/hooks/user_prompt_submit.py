"""Gated recall for a prompt, and capture of what the person says to keep."""

from collections.abc import Sequence

from afterword.capture import opening, words
from afterword.context import Context, privacy
from afterword.coordination import presence
from afterword.hooks.event import Event
from afterword.hooks.reply import Reply, joined
from afterword.machine import faults
from afterword.memory.model import Memory
from afterword.memory.text import cut
from afterword.recall import delivery, render
from afterword.upkeep import tidy


def handle(ctx: Context, event: Event) -> Reply:
    privacy.note_switch(ctx, event.session_id)
    if privacy.current_pause(ctx) or event.prompt.startswith("/afterword"):
        return Reply()
    capturing = privacy.may_capture(ctx) and not privacy.mentions_excluded(ctx, event.prompt)
    news, kept = "", list[Memory]()
    with faults.contained("presence"):
        session = presence.attend(ctx, event.transcript_path)
        news = opening.late_handoff(ctx, session)
        news = news or delivery.deliver(ctx, "news", opening.news(ctx, session))
        if capturing:
            presence.note_task(ctx, session, event.prompt)
    with faults.contained("capture"):
        tidy.run(ctx)
        kept = words.capture(ctx, event.prompt) if capturing else []
        delivery.mark_shown(ctx, kept)
    found = delivery.for_prompt(ctx, event.prompt, delivery.already_shown(ctx))
    text = delivery.deliver(ctx, "prompt", found, event.prompt if capturing else "")
    saved = joined(*map(_saved, kept))
    told = joined(_line("recalled", found.memories), _line("saved", kept))
    return Reply(joined(news, text, saved), told if ctx.settings.recall_show else "")


def _saved(memory: Memory) -> str:
    """With its words, so that the agent can tell whether something is missing."""
    return (
        f"Afterword has saved the user's statement as {memory.citation} "
        f'("{render.inline(memory.text, 200)}"); only what that leaves out needs `remember`.'
    )


def _line(verb: str, memories: Sequence[Memory]) -> str:
    names = " · ".join(f"{cut(one.title, 50)} [{one.citation}]" for one in memories[:3])
    more = f" and {len(memories) - 3} more" if len(memories) > 3 else ""
    return names and f"Afterword {verb}: {names}{more}"
