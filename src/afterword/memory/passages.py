"""A long memory is searched in passages, so that a fact at its end counts like one at its start."""

import re

LENGTH = 450
_WHOLE = 900  # characters; a body up to this long is about one thing
_BREAKS = (r"\n\s*\n", r"\n", r"[.!?;]\s|[。！？]", r"\s")


def spans(body: str) -> list[tuple[int, int]]:
    """Where each passage starts and stops, at the strongest break that keeps it a useful size."""
    found, start = [], 0
    while len(body) > _WHOLE and len(body) - start > LENGTH * 1.1:
        window = body[start + LENGTH // 3 : start + LENGTH]
        ends = ([match.end() for match in re.finditer(mark, window)] for mark in _BREAKS)
        stop = start + LENGTH // 3 + next((end[-1] for end in ends if end), len(window))
        found.append((start, stop))
        start = stop
    return [*found, (start, len(body))]
