"""Which memories, if any, a prompt deserves. Silence beats noise."""

from collections.abc import Collection
from typing import NamedTuple

from afterword.context import Context
from afterword.memory import limits
from afterword.memory.model import KNOWLEDGE, RECORD
from afterword.memory.speech import is_chatter, is_machine_text
from afterword.recall import query as queries
from afterword.recall import search
from afterword.recall.search import Hit
from afterword.store.selection import Selection

_FEWEST_TERMS = 3
_RECORD_MARGIN = 0.1  # a session record has to be clearly relevant
_CONSIDERED = 12


class Decision(NamedTuple):
    chosen: list[Hit]
    passed_over: list[tuple[Hit, str]]  # each with the reason
    note: str | None = None  # why nothing was looked up


def decide(ctx: Context, prompt: str, shown: Collection[str] = ()) -> Decision:
    """`shown` holds the ids of memories that this context window already has."""
    if is_machine_text(prompt):
        return Decision([], [], "written by the client, not by the person")
    query = queries.parse(prompt)
    if is_chatter(prompt) or len(query.terms) < _FEWEST_TERMS:
        return Decision([], [], "too few content words")
    selection = Selection(ctx.scope, rings=(KNOWLEDGE, RECORD))
    chosen, passed_over = list[Hit](), list[tuple[Hit, str]]()
    for hit in search.candidates(ctx, query, selection, _CONSIDERED):
        if reason := _objection(ctx, hit, shown):
            passed_over.append((hit, reason))
        elif len(chosen) == limits.PROMPT_MEMORIES:
            passed_over.append((hit, f"over the limit of {limits.PROMPT_MEMORIES} a prompt"))
        else:
            chosen.append(hit)
    return Decision(search.judged(ctx, chosen), passed_over)


def _objection(ctx: Context, hit: Hit, shown: Collection[str]) -> str | None:
    memory = hit.memory
    needed = ctx.settings.recall_threshold + (_RECORD_MARGIN if memory.ring == RECORD else 0)
    if hit.relevance < needed:
        return f"below the threshold of {needed:.2f}"
    if memory.id in shown:
        return "already in this context window"
    if memory.kind in ("checkpoint", "handoff", "raw"):
        return f"a {memory.kind} is found only by an explicit search"
    return None
