"""Reducing a failure's output to what stays the same when the same error happens again."""

import re
import zlib

from afterword.memory.checks import scrub
from afterword.memory.text import cut, one_line, printable

# The lines that name an error, from the most telling kind to the least.
_TELLING = (
    r"(?:FAILED|ERROR) \S+::|E {3}\S|--- FAIL|not ok \d|test \S+ \.\.\. FAILED"
    r"|● (?!Console|Test suite)|FAIL +\S+ > ",
    r"(?:[\w.]*(?:Error|Exception|Interrupt|Exit)|Uncaught \w+)(?: \[\w+\])?(?::|$)",
    r"(?i)(?:.{0,300}?[:\s])?(?:fatal error|fatal|error|panic)(?:\[\w+\]| TS\d+)?:"
    r"|npm (?:error|err!)|.{0,300}(?:undefined reference|panicked at)|CONFLICT ",
    r"(?i).{0,300}?\b(?:not found|no such|denied|refused|cannot|can't|unable|failed|invalid"
    r"|unknown|unrecognized|timed out|segmentation fault|no rule to make|error)\b",
    r"\S+:\d+:\d+: |[A-Z]{1,4}\d{3,4} ",  # a compiler or linter that does not say "error"
)
_BOILERPLATE = (
    r"(?i)exit code \d+$|traceback \(most|npm (?:error|err!)\s*(?:$|a complete log|to see a list"
    r"|npm run$|errno|syscall|path )|error: (?:could not compile|aborting due|test failed)"
    r"|collect2:|make(?:\[\d+\])?: (?:entering|leaving|\*\*\* \[)|for more information|hint:"
    r"|(?:\S+ )?(?:warning|note):|found \d+ errors?|✖ \d+ problem|(?:tests|test suites): +\d"
    r"|fail\s\S+ \[build failed"
    r"|at \S|file \"|\d* *\|"
)
# URLs, packages, headers and branches have slashes too, and there the name is the error.
_NOT_A_NAME = (
    r"(?<![\w@:/\\.~+-])(?:(?=[./~])|"
    + "".join(
        f"(?<!{before})"
        for before in ("module '", "package .", "package ", "resolve .", "spec '", "fatal error: ")
    )
    + ")"
)
_VARIABLE = (
    (r"\b\d{4}-\d\d-\d\d(?:[T _][\d:_.,]+(?:Z|[+-]\d\d:?\d\d)?)?", "<time>"),
    (r"\b(?:\w{3},? )?(?:\w{3} +\d\d? [\d:]{8} \d{4}|\d\d \w{3} \d{4} [\d:]{8})", "<time>"),
    (r"\b\d\d?:\d\d:\d\d(?:[.,]\d+)?", "<time>"),
    (r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "<id>"),
    (r"(?i)\b0x[0-9a-f]+\b|\b\d{1,3}(?:\.\d{1,3}){3}\b(?::\d+)?", "<address>"),
    # A quoted one may hold spaces. Otherwise it has a slash, or is a file with a line number.
    (r"(?<=['\"])(?:/|[A-Za-z]:\\)[^'\"]*+(?=['\"])|file://[^\s'\")]+", "<path>"),
    (rf"{_NOT_A_NAME}(?:[A-Za-z]:)?[\w.~+-]*+(?:[/\\][\w.~@+-]++)++/?", "<path>"),
    (r"(?<![\w.-])[\w-]++(?:\.\w++)+(?=:\d|::|:\(|\(\d+,)", "<path>"),
    (r"^\d+:\d+ |(?<=[\w>:])(?::\d+)+\b|\(\d+,\d+\)|:\(\.\w+\+<address>\)", ""),
    (
        r"(?i)\b(line|column|col|char|position|pid|process|port|thread|worker|job|id)"
        r"([ =#:]+)\(?(?=[a-f]*\d)[\da-f]+\b\)?",
        r"\1\2<n>",
    ),
    (r"\b\d+(?:\.\d+)? ?(?:[mnµ]?s|sec(?:ond)?s?|minutes?)\b", "<time>"),
    (
        r"\b(?=[\w-]{0,60}?\d[\w-]{0,60}?\d)"
        r"(?:[0-9a-f]{7,}|[a-z]{2,10}[_-][A-Za-z0-9]*\d[A-Za-z0-9]{5,})\b",
        "<id>",
    ),
    (r"(?<![\w.])\d{5,}\b|(?<=\[)\d+(?=\])|(?<=\()\d{3,}(?=\))", "<n>"),
)


def signature(error: str, command: str = "") -> str:
    """What the error says, without paths, line numbers, times, addresses or ids."""
    ends = error if len(error) < 40_000 else f"{error[:20_000]}\n{error[-20_000:]}"
    text = re.sub(r"(panicked at \S+)\n", r"\1 ", printable(scrub(ends)))  # Rust says why below
    lines = [line.strip()[:600] for line in text.splitlines() if line.strip()]
    lines = [line for line in lines if not re.match(_BOILERPLATE, line)]
    if not lines:  # a silent failure is known by its command alone
        return _steady(f"`{one_line(scrub(command))[:200]}` gave {text.strip()[:40].lower()}")
    for pattern in _TELLING:
        if telling := [line for line in lines if re.match(pattern, line)]:
            break
    distinct = list(dict.fromkeys(map(_steady, telling or lines[-2:])))
    # A traceback ends with its error; a compiler starts with the one that caused the rest.
    chosen = distinct[-2:] if "Traceback (most" in ends and pattern != _TELLING[0] else distinct[:3]
    return cut(" | ".join(chosen), 600)


def fingerprint(signature: str) -> str:
    data = signature.encode()
    return f"{zlib.crc32(data):08x}{zlib.crc32(data[::-1]):08x}"


def _steady(line: str) -> str:
    for pattern, placeholder in _VARIABLE:
        line = re.sub(pattern, placeholder, line)
    return one_line(line).removeprefix("E ")
