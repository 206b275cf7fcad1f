"""Path patterns as in .gitignore: `*` stays inside a folder, `**` crosses folders."""

import functools
import re


def matches(pattern: str, path: str) -> bool:
    """Whether the pattern names the path, or a folder that holds it."""
    return _compiled(pattern).match(path.replace("\\", "/")) is not None


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    pattern = pattern.replace("\\", "/").removeprefix("./").removesuffix("/**").rstrip("/")
    wild = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    pieces = re.split(r"(\*\*/|\*\*|\*|\?)", re.sub(r"\*{3,}", "**", pattern))
    body = "".join(wild.get(piece) or re.escape(piece) for piece in pieces)
    anywhere = "" if "/" in pattern else "(?:.*/)?"
    return re.compile(f"{anywhere}{body}(?:/|$)", re.DOTALL)
