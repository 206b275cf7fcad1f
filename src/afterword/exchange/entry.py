"""What a format's reader yields."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from afterword.memory import limits
from afterword.memory.checks import title_from
from afterword.memory.text import one_line

Fields = dict[str, Any]


class Entry(NamedTuple):
    """One record of a source. `fields` has the names of an export, with values still unchecked."""

    where: str  # for the report: a line, a row or a file
    fields: Fields
    key: str | None = None  # its identity in the source; without one, its text is
    aliases: Sequence[str] = ()  # what links may call it, besides its id, name and title
    id: str | None = None  # if another part of Afterword derives one for the same source


class Omitted(NamedTuple):
    where: str
    outcome: Literal["skipped", "refused"]
    reason: str


Entries = Iterator[Entry | Omitted]


def text_fields(title: object, *paragraphs: object) -> Fields:
    """A title and body from another tool, whose titles may be missing or too long for ours."""
    heading = one_line(str(title or ""))
    parts = [text for paragraph in paragraphs if (text := str(paragraph or "").strip())]
    if len(heading) > limits.TITLE:
        heading, parts = "", [str(title).strip(), *parts]
    body = "\n\n".join(dict.fromkeys(parts))
    # The write path makes a title from the body, once it has taken the secrets out.
    return (
        {"title": heading, "body": body} if heading or title_from(body) != body else {"title": body}
    )


def bullets(label: str, items: Sequence[object]) -> str:
    return "\n".join([f"{label}:", *(f"- {item}" for item in items)]) if items else ""


def labelled(label: str, text: object) -> str:
    return f"{label}: {text}" if text else ""
