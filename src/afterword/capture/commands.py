"""Comparing shell commands by what they run. The shell's grammar is only approximated."""

import difflib
import os
import re

_MENDS_NOTHING = (
    r"(?:ls|cat|head|tail|less|grep|rg|find|fd|which|type|echo|printf|pwd|cd|stat|file|wc|tree|du"
    r"|df|ps|env|printenv|sleep|test|\[|diff|true|sed -n|awk|jq|sort|afterword"
    r"|git (?:status|log|diff|show|blame|grep)|(?:pip3?|npm) (?:list|ls|show))(?:\s|$)"
    r"|.* --(?:help|version)$"
)
_RUNNERS = (
    r"(?:\w+=\S* |sudo |env |time |timeout \S+ |(?:uv|poetry|pipenv|pdm|hatch) run (?:-\S+ )*"
    r"|npx |bunx |(?:bundle|pnpm|npm) exec |\S*python[\d.]* -m |(?:ba|z)?sh (?!-))*"
)
_COSMETIC = r" (?:-[qvx]+|--(?:quiet|verbose|tb=\w+|no-header)|2>&1)(?!\S)"
_HIDES_FAILURE = r"\|\||\|\s*\w|;\s*(?:true|echo|exit)"


def mends_nothing(command: str) -> bool:
    writes = re.search(r"(?<![\d&])>\s*(?!/dev/null)", command)
    return not (writes or _acts(command))


def differ(one: str, other: str) -> bool:
    """In more than how much they print."""
    return re.sub(_COSMETIC, "", one) != re.sub(_COSMETIC, "", other)


def is_same_attempt(failed: str, succeeded: str, error: str) -> bool:
    """The command again: after another, under a runner, with other options, or corrected."""
    if failed == succeeded:
        return True
    if re.search(_HIDES_FAILURE, succeeded) and not re.search(_HIDES_FAILURE, failed):
        return False
    return any(_is_retry(a, b, error) for a in _acts(failed)[-1:] for b in _acts(succeeded))


def _acts(command: str) -> list[list[str]]:
    """The words of each part that does more than look, from its program on."""
    parts = re.split(r"\s*(?:&&|\|\|?|;)\s*", re.sub(_COSMETIC, "", command))
    bare = (re.sub(f"^{_RUNNERS}", "", part) for part in parts)
    acts = (part.split() for part in bare if part and not re.match(_MENDS_NOTHING, part))
    return [[os.path.basename(program), *rest] for program, *rest in acts]


def _is_retry(before: list[str], after: list[str], error: str) -> bool:
    dropped = [word for word in before if word not in after and word[0] != "-"]
    added = [word for word in after if word not in before]
    if not dropped:  # another operand alone makes it another job: `make` is not `make clean`
        return before[0] == after[0] and (not added or any(word[0] == "-" for word in added))
    if len(dropped) > 1:
        return False
    (wrong,) = dropped
    is_blamed = wrong in error or ("<path>" in error and "no such file" in error.lower())
    if wrong == before[0] and before[1:] and f"{wrong}: command not found" in error:
        return after[-len(before[1:]) :] == before[1:]
    return any(
        word.startswith(wrong)
        or (is_blamed and difflib.SequenceMatcher(None, wrong, word).ratio() >= 0.75)
        for word in added
    )
