"""Decisions and lessons in the person's own words. When in doubt, nothing is captured."""

import itertools
import re
from collections.abc import Iterator

from afterword.context import Context
from afterword.memory import limits
from afterword.memory.checks import scrub
from afterword.memory.model import Memory, derived_id
from afterword.memory.speech import is_chatter, is_machine_text
from afterword.memory.text import cut, one_line
from afterword.writing.draft import Draft

_CLUES = (
    *("remember", "forget", "in mind", "note to", "future", "record", "decid", "decision"),
    *("agreed", "settled", "chose", "going", "went with", "cause", "fix", "solution"),
    *("workaround", "now on", "lesson", "problem was", "bug was"),
)
_OPENING = r"(?:(?:ok(?:ay)?|also|and|so|but|btw|fyi|oh|please|just|note|right|great|thanks|good|yes|no|always|important|one more thing)[\s,:!-]+){0,3}"  # noqa: E501
# A few words may lead up to a statement, unless they doubt it or put it in another's mouth.
_LEAD = r"(?:(?!(?:if|when|whether|wh\w+|how|until|once|before|unless|say|says|said|reads|wrote|claims|think|thought|maybe|suppose|assume|sure|check|verify|confirm|that|do|did|have|has|is|like)\b)[\w']+,? ){0,6}?"  # noqa: E501
_REQUEST = r"(?:remember|don'?t forget|do not forget|keep in mind|note to self|for (?:future reference|the record))"  # noqa: E501
_STATEMENTS = (
    (
        "note",
        rf"{_REQUEST}(?! (?:when|how|what|why|where|who|which|if|whether|me)\b)"
        r"(?: th(?:at|is)\b(?=[\s]*[:,-]| (?:we|i|the|our|you|it|a|all)\b)| that\b| to\b)?"
        r"[\s:,–—-]+(?P<fact>.+)",
    ),
    (
        "decision",
        rf"(?P<fact>{_LEAD}(?:we|i|the team)(?:'ve| have| has| all| just| finally){{0,2}} "
        r"(?:decided|agreed|settled on|chose|went with) .+)",
    ),
    ("decision", r"(?P<fact>(?:we(?:'re| are) going with|the decision (?:is|was)\b|decision:) .+)"),
    ("decision", r"(?P<fact>(?:from now on|going forward|in (?:the )?future,)[\s,:]+.+)"),
    ("lesson", rf"(?P<fact>{_LEAD}root cause(?: (?:of|for) [^:]{{1,80}}?)?(?: was| is|:) .+)"),
    ("lesson", r"(?P<fact>(?:lesson learn(?:ed|t):?|the (?:problem|bug) was) .+)"),
    (
        "fix",
        rf"(?P<fact>{_LEAD}the (?:fix|solution|workaround)(?: (?:for|to) [^:]{{1,80}}?)? (?:is|was)"
        r"(?! (?:wrong|not|still|broken|failing|incomplete|bad|fine|good|ready|done|working)\b)"
        r":? .+)",
    ),
)
_QUOTED = r"\"[^\"]{1,2000}\"|“[^”]{1,2000}”|`[^`\n]{1,500}`|(?<!\w)'[^'\n]{1,500}'(?!\w)"
_PASTED = r"(?s)```.*?(?:```|\Z)|<([a-z][\w-]{1,40})[^>\n]{0,200}>\n.*?(?:</\1>|\Z)"
_NOT_PROSE = r"\s*(?:>|#|//|\$ |\[|\d{2,4}[-:/]\d\d|[A-Z]{4,8}\b[:\] ](?<!REMEMBER[: ]))|\s{4}|\t"
_GOES_ON = r"(?i)(?:because|otherwise|the reason|reason:|that way|since)\b"
_LONG_PROMPT = 1500


def drafts(ctx: Context, prompt: str, at: float | None = None, branch: str = "") -> list[Draft]:
    """The id comes from the words, so the hook and the transcript give one memory."""
    lowered = prompt[:4000].lower()
    if not any(clue in lowered for clue in _CLUES) or is_machine_text(prompt) or prompt[:1] == "/":
        return []
    return [
        Draft(
            title=cut(fact, limits.TITLE),
            body=f"{fact} {reason}".rstrip() if len(fact) > limits.TITLE else reason,
            kind=kind,
            attributes={"source": "prompt"},
            id=derived_id("words", ctx.capture_key, fact.casefold().rstrip(".!")),
            at=at,
            branch=branch or None,
        )
        for kind, fact, reason in list(statements(scrub(prompt[:8000])))[:5]
    ]


def capture(ctx: Context, prompt: str) -> list[Memory]:
    if not (found := drafts(ctx, prompt)):
        return []
    from afterword.writing.spool import keep

    return list(filter(None, (keep(ctx, draft, distinct=False) for draft in found)))


def statements(prompt: str) -> Iterator[tuple[str, str, str]]:
    """The kind, the statement, and the next sentence if that gives its reason."""
    sentences = [one for paragraph in _own_paragraphs(prompt) for one in _sentences(paragraph)]
    for sentence, following in zip(sentences, [*sentences[1:], ""], strict=False):
        if sentence.rstrip("!. ").endswith(("?", ":")) or len(sentence) > 1000:
            continue
        for kind, pattern in _STATEMENTS:
            if match := re.match(_OPENING + pattern, sentence.replace("’", "'"), re.IGNORECASE):
                fact = sentence[match.start("fact") :]
                if len(fact.split()) >= (2 if kind == "note" else 4) and not is_chatter(fact):
                    plain = re.match(r"[a-z]+(?:'\w+)?,? ", fact) and kind != "note"
                    fact = fact[0].upper() + fact[1:] if plain else fact
                    yield kind, fact, following if re.match(_GOES_ON, following) else ""
                break


def _own_paragraphs(prompt: str) -> Iterator[str]:
    """What follows "here is the log:" is pasted, and so is all but the start of a long prompt."""
    for paragraph in re.split(r"\n\s*\n", re.sub(_PASTED, "\n\n", prompt).strip("\n")):
        lines = [line for line in paragraph.splitlines() if not re.match(_NOT_PROSE, line)]
        if lines and re.fullmatch(rf"(?i){_OPENING}{_REQUEST}(?: th\w+)?:\s*", lines[0]):
            yield lines[0] + " " + "; ".join(line.strip(" -*.") for line in lines[1:])
            continue
        introduces = next((n for n, one in enumerate(lines, 1) if one.rstrip().endswith(":")), None)
        yield "\n".join(lines[:introduces])
        if introduces or len(prompt) > _LONG_PROMPT:
            return


def _sentences(paragraph: str) -> list[str]:
    masked = re.sub(_QUOTED, lambda quote: "_" * len(quote[0]), paragraph)
    masked = re.sub(r"(?i)\b(?:e\.g|i\.e|vs)\.", lambda short: "_" * len(short[0]), masked)
    if introduced := re.search(r"(?i)\b(?:says?|said|reads|wrote|page|text|log|output): ", masked):
        masked = masked[: introduced.end()].ljust(len(masked), "_")
    breaks = re.finditer(r"(?<=[.!?])\s+|\n(?![a-z])", masked)
    edges = [0, *(found.end() for found in breaks), len(paragraph)]
    pieces = (one_line(paragraph[start:stop]) for start, stop in itertools.pairwise(edges))
    return [piece.removeprefix("- ") for piece in pieces if piece]
