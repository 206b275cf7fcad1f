"""Finding definitions by keywords and indentation, which works in most languages unparsed."""

import re
from collections.abc import Sequence

_KEYWORDS = (
    r"(?:def|defp|class|function\*?|fn|func|fun|sub|struct|enum|trait|impl|interface|type|module"
    r"|object|record|namespace)"
)
_NOT_NAMES = r"(?!(?:if|for|while|switch|return|else|catch|with|await|new|throw|yield|assert)\b)"
_CALLABLES = (
    rf"\s*+(?:[\w()]+ ){{0,4}}{_KEYWORDS} (?:\([^)]*\) )?(?:self\.)?(?P<name>[\w$]+)",
    r"\s*+(?:export )?(?:const|let|var) (?P<name>[\w$]+)[^=]{0,80}= (?:async )?(?:\(|function\b)",
    # int main(void) {    async total(items) {    public void run()
    rf"\s*+{_NOT_NAMES}(?:[\w:<>,\[\]*&]+ ){{0,6}}[*&]*(?:\w+::)?(?P<name>[\w$]+) ?\([^;]*\{{\s*$",
    rf"\s*+{_NOT_NAMES}(?:[\w:<>,\[\]*&]+ ){{1,6}}[*&]*(?:\w+::)?(?P<name>\w+)\([^;=]*[),]\s*$",
)
_VALUE = r"\s*+(?:[\w#]+ ){0,4}(?P<name>[\w$]+) ?(?::|=(?!=))"


def find(lines: Sequence[str], symbol: str) -> tuple[int, int] | None:
    """The first and last line, counted from 1, of `name` or `Class.name`."""
    low, high = 0, len(lines)
    for name in re.split(r"\.|::|#", symbol.removesuffix("()")):
        if not (found := _outermost(lines, name, low, high)):
            return None
        low, full_name = found[0], enclosing(lines, found[0] + 1)
        overloads = [
            at for at in found[1:20] if full_name and enclosing(lines, at + 1) == full_name
        ]
        high = _end(lines, max([low, *overloads]))
    while low and lines[low - 1].lstrip().startswith(("@", "#[")):
        low -= 1
    return low + 1, high


def meanings(lines: Sequence[str], symbol: str) -> list[str]:
    """A method's bare name may fit several classes."""
    found = _outermost(lines, name := symbol.removesuffix("()"), 0, len(lines))[:8]
    full_names = dict.fromkeys(enclosing(lines, at + 1) or "" for at in found)
    fitting = [one for one in full_names if one.endswith(f".{name}") and find(lines, one)]
    return fitting if len(fitting) > 1 else [symbol]


def enclosing(lines: Sequence[str], line: int) -> str | None:
    """The dotted name of the definition that holds this line."""
    names, depth = [], 10_000
    for text in reversed(lines[max(line - 2000, 0) : line]):
        if text.strip() and _indent(text) < depth and text.lstrip()[0] not in ")]}{":
            depth = _indent(text)
            if name := _defined(text, _CALLABLES):
                names.append(name)
            if not depth:
                break
    return ".".join(reversed(names)) or None


def _outermost(lines: Sequence[str], name: str, low: int, high: int) -> list[int]:
    mentions = [at for at in range(low, high) if name in lines[at]]
    found = [at for at in mentions if _defined(lines[at], _CALLABLES) == name]
    found = found or [at for at in mentions if _defined(lines[at], [_VALUE]) == name]
    depth = min((_indent(lines[at]) for at in found), default=0)
    return [at for at in found if _indent(lines[at]) == depth]


def _defined(line: str, patterns: Sequence[str]) -> str | None:
    matches = (re.match(pattern, line[:300]) for pattern in patterns)
    return next((match["name"] for match in matches if match), None)


def _end(lines: Sequence[str], start: int) -> int:
    end, depth = start + 1, _indent(lines[start])
    for at in range(start + 1, len(lines)):
        text = lines[at].strip()
        closes = _indent(lines[at]) == depth and re.match(r"[)\]}{]|end\b", text)
        if text and _indent(lines[at]) <= depth and not closes:
            break
        if text:
            end = at + 1
    return end


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
