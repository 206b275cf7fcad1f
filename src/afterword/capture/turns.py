"""What a transcript's row means: above all, whether the person said it."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from afterword.capture.transcript import Row
from afterword.errors import Invalid
from afterword.memory.speech import NOTHING, is_machine_text
from afterword.memory.times import now, parse_time


class Turn(NamedTuple):
    """
    prompt   the person spoke       aside    ... in the middle of the agent's turn
    answer   the agent wrote        call     ... or called a tool
    result   a call succeeded       goes_on  the agent was set going again, on the same prompt
    other    what follows answers something else: a `!command`, or our own request to save
    """

    what: Literal["prompt", "aside", "answer", "call", "result", "goes_on", "other"]
    text: str = ""  # or the tool's name
    call: str = ""
    arguments: dict[str, Any] = {}  # noqa: RUF012


def of(row: Row) -> Iterator[Turn]:
    if row.get("isSidechain") or row.get("isApiErrorMessage") or row.get("isCompactSummary"):
        return
    kind, content = row.get("type"), _object(row, "message").get("content")
    if kind == "attachment":
        yield from _attached(_object(row, "attachment"))
    elif kind == "assistant":
        for block in _blocks(content):
            if block.get("type") == "tool_use":
                yield Turn("call", text(block, "name"), text(block, "id"), _object(block, "input"))
            elif block.get("type") == "text" and text(block, "text").strip():
                yield Turn("answer", block["text"])
    elif kind == "user":
        results = [block for block in _blocks(content) if block.get("type") == "tool_result"]
        for block in results:
            if not block.get("is_error"):
                yield Turn("result", call=text(block, "tool_use_id"))
        if not results:
            yield from _spoken(row, [text(block, "text") for block in _blocks(content)])


def time_of(row: Row) -> float:
    try:
        return min(parse_time(row.get("timestamp")), now())
    except Invalid:
        return now()


def text(data: Row, key: str) -> str:
    return value if isinstance(value := data.get(key), str) else ""


def _spoken(row: Row, texts: list[str]) -> Iterator[Turn]:
    whole, origin = "\n".join(texts).strip(), _object(row, "origin").get("kind")
    if whole.startswith("Stop hook feedback"):
        yield Turn("other" if NOTHING in whole else "goes_on")
    elif row.get("isMeta"):
        return
    elif origin not in (None, "human") or whole.startswith("<task-notification"):
        yield Turn("goes_on")
    elif whole.startswith("<command-message>") or (origin and whole.startswith("<command-name>")):
        parts = dict(re.findall(r"(?s)<command-(name|args)>(.*?)</command-\1>", whole[:20_000]))
        yield Turn("prompt", f"{parts.get('name', '')} {parts.get('args', '')}".strip())
    elif said := _own_words(texts):
        yield Turn("goes_on") if row.get("promptSource") == "system" else Turn("prompt", said)
    elif whole.startswith("<bash-input>"):
        yield Turn("other")


def _attached(attachment: Row) -> Iterator[Turn]:
    if attachment.get("type") == "queued_command":
        human = _object(attachment, "origin").get("kind", "human") == "human"
        said = _own_words([text(block, "text") for block in _blocks(attachment.get("prompt"))])
        if human and said and attachment.get("commandMode", "prompt") == "prompt":
            yield Turn("aside", said)
    elif attachment.get("hookEvent") == "Stop":
        yield Turn("other" if NOTHING in str(attachment.get("content")) else "goes_on")


def _own_words(texts: list[str]) -> str:
    return "\n".join(one for one in texts if not is_machine_text(one)).strip()


def _blocks(content: Any) -> list[Row]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [one for one in content if isinstance(one, dict)] if isinstance(content, list) else []


def _object(data: Row, key: str) -> Row:
    return value if isinstance(value := data.get(key), dict) else {}
