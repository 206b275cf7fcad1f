"""Search: the best matches, with ties settled by what is known about each memory."""

from typing import NamedTuple

from afterword.context import Context
from afterword.memory.model import KNOWLEDGE, Memory
from afterword.memory.times import DAY, now
from afterword.recall import query as queries
from afterword.recall import ranking, standing
from afterword.recall.query import Query
from afterword.store import memories
from afterword.store.selection import Selection

MODEL_WAIT = 5  # seconds, for a model that is still loading
_LITERAL_BONUS = 0.3
_CAUTION_PENALTY = 0.08


class Hit(NamedTuple):
    memory: Memory
    excerpt: str = ""  # the part of the body that matched
    score: float = 0.0
    relevance: float = 0.0
    cosine: float | None = None
    keywords: float = 0.0
    cautions: tuple[str, ...] = ()


def search(ctx: Context, text: str, selection: Selection, limit: int) -> list[Hit]:
    return judged(ctx, candidates(ctx, queries.parse(text), selection, limit + 3))[:limit]


def candidates(ctx: Context, query: Query, selection: Selection, limit: int) -> list[Hit]:
    """The best hits, before anything is asked of the work tree."""
    matches = ranking.rank(ctx.db, ctx.encoder(MODEL_WAIT), query, selection, limit)
    matches = sorted(matches, key=lambda match: -match.score)[: limit + 12]
    loaded = memories.get_many(ctx.db, [match.passage.memory for match in matches])
    hits = {
        memory.id: Hit(memory, memory.body[match.passage.start : match.passage.stop], *match[1:])
        for match in matches
        if (memory := loaded.get(match.passage.memory))
    }
    if query.literal and not any(hit.keywords for hit in hits.values()) and len(query.terms) < 3:
        for memory in memories.containing(ctx.db, selection, query.text, limit):
            hits.setdefault(memory.id, Hit(memory, memory.body))
    scored = [hit._replace(score=hit.score + _lean(query, hit)) for hit in hits.values()]
    return sorted(scored, key=_order)[:limit]


def judged(ctx: Context, hits: list[Hit]) -> list[Hit]:
    """The hits with their cautions, and the doubtful ones moved down."""
    found = []
    for hit in hits:
        cautions = tuple(standing.cautions(ctx, hit.memory))
        penalty = _CAUTION_PENALTY if cautions else 0
        found.append(hit._replace(cautions=cautions, score=hit.score - penalty))
    return sorted(found, key=_order)


def _lean(query: Query, hit: Hit) -> float:
    """Small enough to settle only near ties, except for holding the very text asked for."""
    memory = hit.memory
    literal = query.literal and query.literal in queries.fold(f"{memory.title} {hit.excerpt}")
    return (
        (_LITERAL_BONUS if literal else 0)
        + (0.015 if memory.ring <= KNOWLEDGE else 0)
        + 0.03 * (memory.importance - 0.5)
        + 0.03 * (standing.confidence(memory) - 1)
        + 0.01 * float(0.5 ** (max(now() - memory.updated, 0) / (30 * DAY)))
    )


def _order(hit: Hit) -> tuple[float, float]:
    return -hit.score, -hit.memory.updated
