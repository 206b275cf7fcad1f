"""The days that a query names, as in "on 7 July 2026", "in March" or "last week"."""

import re
import time
from typing import NamedTuple

from afterword.memory.times import DAY, now
from afterword.recall.query import Query

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_NUMBERS = {name: n for n, month in enumerate(_MONTHS, 1) for name in (month, month[:3])}
_DAYS_AGO = {"yesterday": (2, 0.5), "last week": (14, 3), "last month": (60, 14)}
_LONGEST = 300  # characters; the dates in a pasted log are not a question about those days


class Period(NamedTuple):
    start: float
    end: float

    def nearness(self, at: float) -> float:
        """1 within it. It fades more slowly afterwards, when things get written down."""
        days = max((self.start - at) / DAY, (at - self.end) / (3 * DAY), 0)
        return float(0.5**days)


def named(query: Query) -> Period | None:
    if len(text := query.text.lower()) > _LONGEST:
        return None
    for phrase, (first, last) in _DAYS_AGO.items():
        if phrase in text and not any(map(str.isdigit, text)):
            return Period(now() - first * DAY, now() - last * DAY)
    if "-" in text and (iso := re.search(r"\b(20\d\d)-([01]\d)(?:-([0-3]\d))?\b", text)):
        return _period(int(iso[1]), int(iso[2]), int(iso[3] or 0))
    words = [word.strip(",.?!()") for word in text.split()]
    for at, word in enumerate(words):
        if month := _NUMBERS.get(word):
            near = [one for one in words[max(at - 2, 0) : at + 3] if one[:1].isdecimal()]
            numbers = [int(one) for one in (n.rstrip("stndrh") for n in near) if one.isdecimal()]
            day = next((number for number in numbers if number <= 31), 0)
            year = next((number for number in numbers if 1970 < number < 2100), 0)
            # "may" and "mar" are words too
            if year or (day and word != "may") or words[at - 1] in ("in", "during", "last"):
                today = time.localtime()
                return _period(year or today.tm_year - (month > today.tm_mon), month, day)
    return None


def _period(year: int, month: int, day: int) -> Period:
    start = time.mktime((year, month, day or 1, 0, 0, 0, 0, 0, -1))
    return Period(start, start + (1 if day else 31) * DAY)
