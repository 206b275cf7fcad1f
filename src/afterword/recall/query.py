"""Any text, as a query."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from afterword.memory.checks import scrub
from afterword.memory.terms import terms, unaccented
from afterword.memory.text import one_line

_MOST_CHARACTERS = 8_000  # of a long paste, its start and its end are read
_LEADING = _RAREST = 16
_LITERAL = 120


class Query(NamedTuple):
    text: str
    terms: tuple[str, ...]  # distinct, in the order typed

    @property
    def literal(self) -> str | None:
        """What a memory might hold exactly as typed."""
        return fold(self.text).strip("\"'` ") or None if len(self.text) <= _LITERAL else None

    @property
    def is_latin(self) -> bool:
        return self.text.isascii() or not re.search(r"[^\W\0-\u024f\u1e00-\u1eff]", self.text[:200])


def parse(text: str) -> Query:
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[: _MOST_CHARACTERS // 2]} {text[-_MOST_CHARACTERS // 2 :]}"
    text = one_line(scrub(text.replace("\0", " ")))
    return Query(text, tuple(dict.fromkeys(terms(text))))


def telling(query: Query, frequencies: Mapping[str, int]) -> list[str]:
    """The first terms and the rarest of the rest, which beats using all of a long prompt's."""
    later = [term for term in query.terms[_LEADING:] if frequencies[term]]
    return [*query.terms[:_LEADING], *sorted(later, key=frequencies.__getitem__)[:_RAREST]]


def fold(text: str) -> str:
    return one_line(unaccented(text).casefold())
