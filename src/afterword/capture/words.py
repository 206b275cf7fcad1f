"""Decisions and lessons in the person's own words, as memories."""

from afterword.context import Context
from afterword.memory import limits
from afterword.memory.checks import scrub
from afterword.memory.model import Memory, derived_id
from afterword.memory.speech import is_machine_text
from afterword.memory.text import cut
from afterword.writing.draft import Draft

# Every statement has one of these. Most prompts have none, and so compile no pattern.
_CLUES = (
    *("remember", "forget", "in mind", "note to", "note for", "a note", "to memory", "future"),
    *("the record", "decid", "decision", "agreed", "settled", "chose", "going with", "go with"),
    *("went with", "going forward", "now on", "always ", "never ", "root cause", "lesson"),
    *("the fix", "l fix", "solution", "workaround", "problem was", "bug was", "issue was"),
)


def drafts(ctx: Context, prompt: str, at: float | None = None, branch: str = "") -> list[Draft]:
    """The id comes from the words, so the hook and the transcript give one memory."""
    lowered = prompt[:4000].lower()
    if not any(clue in lowered for clue in _CLUES) or is_machine_text(prompt) or prompt[:1] == "/":
        return []
    from afterword.capture import statements

    return [
        Draft(
            title=cut(fact, limits.TITLE),
            body=f"{fact} {more}".rstrip() if len(fact) > limits.TITLE else more,
            kind=kind,
            attributes={"source": "prompt"},
            id=derived_id("words", ctx.capture_key, fact.casefold().rstrip(".!")),
            at=at,
            branch=branch or None,
        )
        for kind, fact, more in list(statements.within(scrub(prompt[:8000])))[:5]
    ]


def capture(ctx: Context, prompt: str) -> list[Memory]:
    if not (found := drafts(ctx, prompt)):
        return []
    from afterword.writing.spool import keep

    return list(filter(None, (keep(ctx, draft, distinct=False) for draft in found)))
