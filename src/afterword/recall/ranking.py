"""Scoring passages against a query. Engines only propose candidates, so scores match on all."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from afterword.recall.query import Query, telling
from afterword.store import passages
from afterword.store.database import Store
from afterword.store.passages import Passage
from afterword.store.selection import Selection

if TYPE_CHECKING:
    from afterword.embedding.encoder import Encoder

_K1, _B, _HEADING_WEIGHT = 1.2, 0.75, 3
_PRIOR_PASSAGES = 200  # in a tiny store every word is common; pretend that it is not tiny
_BY_WORDS, _BY_MEANING = 40, 100
_POSTINGS = 3_000
_FLOOR = 0.2  # a cosine below this, with no word in common, is no hit at all


class Match(NamedTuple):
    passage: Passage
    score: float  # for ordering one query's results
    relevance: float  # comparable between queries and stores, for the gate
    cosine: float | None
    keywords: float  # the share of the query's weight that the passage holds


def rank(
    db: Store, encoder: "Encoder | None", query: Query, selection: Selection, limit: int
) -> list[Match]:
    """Each memory's best passage, best first."""
    totals = passages.totals(db, selection.projects)
    if not totals:
        return []
    selection = selection._replace(projects=tuple(totals))
    size, length = map(sum, zip(*totals.values(), strict=True))
    frequencies = db.frequencies(selection.projects, query.terms)
    weights = {term: _idf(frequencies[term], size) for term in telling(query, frequencies)}

    rare = _affordable({term: frequencies[term] for term in weights}, selection)
    ids = db.matching(selection, rare, max(_BY_WORDS, 2 * limit))
    vector = encoder.query(query.text) if encoder and query.text and query.is_latin else None
    if vector:
        ids += db.nearest(selection, vector, max(_BY_MEANING, 2 * limit))
    candidates = passages.get_many(db, list(set(ids)))

    cosines: dict[int, float] = {}
    if encoder and vector:
        embedded = {one.id: one.vector for one in candidates if one.vector}
        found = encoder.similarities(vector, list(embedded.values()))
        cosines = dict(zip(embedded, found, strict=True))
    bm25s = _bm25(candidates, weights, length / size or 1)
    best, whole = max(bm25s, default=0) or 1, sum(weights.values()) or 1
    matches = [
        _match(one, cosines.get(one.id), bm25 / best, min(1, bm25 / whole))
        for one, bm25 in zip(candidates, bm25s, strict=True)
        if bm25 or cosines.get(one.id, 0) >= _FLOOR
    ]
    matches.sort(key=lambda match: (match.score, match.passage.id))
    return list({match.passage.memory: match for match in matches}.values())[::-1]


def _match(passage: Passage, cosine: float | None, share: float, keywords: float) -> Match:
    meaning = 0.6 * keywords if cosine is None else cosine
    return Match(passage, 0.8 * meaning + 0.2 * share, meaning + 0.3 * keywords, cosine, keywords)


def _idf(frequency: int, size: int) -> float:
    return math.log(1 + (size + _PRIOR_PASSAGES - frequency + 0.5) / (frequency + 0.5))


def _affordable(frequencies: dict[str, int], selection: Selection) -> list[str]:
    """Candidates come from the rarest terms; the common ones only add to their scores."""
    chosen, postings = list[str](), 0
    for term in sorted(filter(frequencies.get, frequencies), key=frequencies.__getitem__):
        postings += frequencies[term]
        if chosen and postings > _POSTINGS and not selection.is_narrow:
            break
        chosen.append(term)
    return chosen


def _bm25(candidates: Sequence[Passage], weights: dict[str, float], average: float) -> list[float]:
    spaced, scores = [(f" {term} ", weight) for term, weight in weights.items()], []
    for one in candidates:
        length = (one.heading.count(" ") + one.terms.count(" ")) / 2
        damping, score = _K1 * (1 - _B + _B * length / average), 0.0
        for term, weight in spaced:
            if times := _HEADING_WEIGHT * one.heading.count(term) + one.terms.count(term):
                score += weight * times * (_K1 + 1) / (times + damping)
        scores.append(score)
    return scores
