"""Which memories, if any, a prompt deserves. Silence beats noise."""

from collections.abc import Collection
from typing import NamedTuple

from afterword.context import Context
from afterword.memory import limits
from afterword.memory.checks import scrub
from afterword.memory.model import KNOWLEDGE, RECORD
from afterword.memory.speech import is_chatter, is_machine_text, without_filler
from afterword.memory.terms import terms
from afterword.recall import query as queries
from afterword.recall import search
from afterword.recall.query import Query
from afterword.recall.search import Hit
from afterword.store import memories, passages
from afterword.store.selection import Selection

_FEWEST_TERMS = 3
_RECORD_MARGIN = 0.1  # a session record has to be clearly relevant
_CONSIDERED = 8
_FEW, _MANY, _HUGE = 30, 1_000, 100_000
_ALLOWANCE, _HANDICAP = 0.18, 0.07
_SLACK = 0.18  # once one memory has passed, the prompt is known to be about something recorded
_BEHIND_THE_BEST = 0.2
_UNASKED = ("checkpoint", "handoff", "raw")
_PASTE = 1_000  # characters


class Decision(NamedTuple):
    chosen: list[Hit]
    passed_over: list[tuple[Hit, str]]  # each with the reason
    note: str | None = None  # why nothing was looked up


def decide(ctx: Context, prompt: str, shown: Collection[str] = ()) -> Decision:
    """`shown` holds the ids of memories that this context window already has."""
    if is_machine_text(prompt):
        return Decision([], [], "written by the client, not by the person")
    asked = [queries.parse(part) for part in _parts(prompt) if not is_chatter(part)]
    has_model = bool(asked) and ctx.encoder(search.MODEL_WAIT) is not None
    if not (asked := [query for query in asked if _says_enough(query, has_model)]):
        return Decision([], [], "too few content words")
    selection = Selection(ctx.scope, rings=(KNOWLEDGE, RECORD))
    allowances = _allowances(ctx)
    chosen, passed_over = dict[str, Hit](), dict[str, tuple[Hit, str]]()
    for query in asked:
        # The model has had its wait: once more for each part would outlast the hook's timeout.
        found = search.candidates(
            ctx, query, selection, _CONSIDERED, in_context=False, scanned=0, wait=0.1
        )
        hits = [
            hit._replace(relevance=hit.relevance + query.brevity * allowances[hit.memory.ring])
            for hit in found
        ]
        best = max((_merit(hit) for hit in hits if hit.memory.kind not in _UNASKED), default=0)
        for hit in hits:
            reason = _objection(hit, best, ctx.settings.recall_threshold, shown)
            if not reason and len(chosen) == limits.PROMPT_MEMORIES:
                reason = f"over the limit of {limits.PROMPT_MEMORIES} a prompt"
            if reason:
                passed_over.setdefault(hit.memory.id, (hit, reason))
            else:
                is_whole = hit.excerpt == hit.memory.body  # and then there is room for its start
                chosen.setdefault(hit.memory.id, hit if is_whole else search.focused(hit, query))
    rest = [verdict for id, verdict in passed_over.items() if id not in chosen]
    return Decision(search.judged(ctx, list(chosen.values())), rest)


def _parts(prompt: str) -> list[str]:
    """The request is the line above or below a paste, and would drown in it."""
    if len(text := prompt.strip()) < _PASTE:
        return [prompt]
    if "<private>" in text.lower():  # a part may lie between the tags and hold neither
        text = scrub(text)
    ends = (text.partition("\n")[0], text.rpartition("\n")[2])
    return [*(line for line in ends if len(line) <= queries.LINE), text]


def _says_enough(query: Query, has_model: bool) -> bool:
    """Two words make a question ("which database do we use?"), but as an order they are routine."""
    is_question = "?" in query.text or query.text.lower().startswith(("wh", "how "))
    # Keywords cannot tell "wait a second, let me check" from a request about timeouts.
    telling = query.terms if has_model or not query.brevity else terms(without_filler(query.text))
    return len(set(telling)) >= _FEWEST_TERMS - is_question


def _allowances(ctx: Context) -> dict[int, float]:
    """By ring. A short prompt scores low, yet in a huge store something matches it by chance."""
    size = sum(count for count, _ in passages.totals(ctx.db, ctx.scope).values())
    allowances, rivals = {}, 0
    for ring in (KNOWLEDGE, RECORD):
        rivals += memories.count_up_to(ctx.db, Selection(ctx.scope, (ring,)), _MANY - rivals)
        if rivals < _MANY:
            allowances[ring] = _ALLOWANCE * (1 - queries.between(rivals, _FEW, _MANY))
        else:
            allowances[ring] = -_HANDICAP * queries.between(size, _MANY, _HUGE)
    return allowances


def _merit(hit: Hit) -> float:
    return hit.relevance - (_RECORD_MARGIN if hit.memory.ring == RECORD else 0)


def _objection(hit: Hit, best: float, threshold: float, shown: Collection[str]) -> str | None:
    memory, merit = hit.memory, _merit(hit)
    if merit < (needed := threshold - (_SLACK if best >= threshold else 0)):
        return f"below the threshold of {needed + hit.relevance - merit:.2f}"
    if memory.kind in _UNASKED:
        return f"a {memory.kind} is found only by an explicit search"
    if merit < min(best, 1) - _BEHIND_THE_BEST:
        return "far behind the best match"
    if memory.id in shown:
        return "already in this context window"
    return None
