"""Any text, as a query."""

import math
import re
from collections import Counter
from typing import NamedTuple

from afterword.memory.checks import scrub
from afterword.memory.terms import terms, unaccented
from afterword.memory.text import one_line

_MOST_CHARACTERS = 4_000  # of a long paste, its start and its end are read
_LITERAL, LINE = 120, 300  # characters
_SHORT, _LONG = 4, 30  # terms


class Query(NamedTuple):
    text: str
    terms: Counter[str]  # in the order typed
    opening: str  # the first line, if it reads as the subject of the lines below it

    @property
    def literal(self) -> str | None:
        """What a memory might hold exactly as typed."""
        return fold(self.text).strip("\"'` ") or None if len(self.text) <= _LITERAL else None

    @property
    def is_latin(self) -> bool:
        """Mostly: a quoted name or a `λ` does not make a sentence foreign."""
        if self.text.isascii():
            return True
        letters = re.findall(r"[^\W\d_]", self.text[:400])
        return 5 * sum(one > "\u024f" and not "\u1e00" <= one <= "\u1eff" for one in letters) < len(
            letters
        )

    @property
    def brevity(self) -> float:
        """From 1 for a few words to 0 for a paragraph."""
        return 1 - between(len(self.terms), _SHORT, _LONG)


def parse(text: str) -> Query:
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[: _MOST_CHARACTERS // 2]} {text[-_MOST_CHARACTERS // 2 :]}"
    text = scrub(text.replace("\0", " ")).strip()
    first, _, rest = text.partition("\n")
    is_subject = rest and len(first) <= LINE and len(first.split()) > 2
    text = one_line(text)
    return Query(text, Counter(terms(text)), one_line(first) if is_subject else "")


def fold(text: str) -> str:
    return one_line(unaccented(text).casefold())


def between(value: float, low: float, high: float) -> float:
    """From 0 at `low` or under to 1 at `high` or over, on a logarithmic scale."""
    return math.log(min(max(value, low), high) / low) / math.log(high / low)
