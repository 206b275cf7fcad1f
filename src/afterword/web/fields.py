"""A memory as the fields of a form, and the changed fields as a draft."""

import json
from collections.abc import Mapping
from typing import Any

from afterword.errors import Invalid
from afterword.memory.checks import number
from afterword.memory.model import Memory
from afterword.memory.text import cut, printable
from afterword.web.protection import Form
from afterword.writing.draft import Draft

Fields = dict[str, str]


def of(memory: Memory) -> Fields:
    """As a browser sends them back when nothing is touched."""
    fields = {
        "title": memory.title,
        "body": memory.body,
        "kind": memory.kind,
        "ring": str(memory.ring),
        "scope": "project" if memory.project else "user",
        "name": memory.name or "",
        "tags": ", ".join(memory.tags),
        "files": "\n".join(map(str, memory.anchors)),
        "importance": f"{memory.importance:g}",
        "confidence": f"{memory.confidence:g}",
        "attributes": "\n".join(f"{k} = {_spelled(v)}" for k, v in memory.attributes.items()),
    }
    return {name: printable(value) for name, value in fields.items()}


def changed(before: Memory, form: Form) -> Fields:
    return {name: form[name] for name, old in of(before).items() if form.get(name, old) != old}


def draft(before: Memory, new: Mapping[str, str]) -> Draft:
    figures = {
        name: number(name, new[name], 0, high)
        for name, high in (("ring", 4), ("importance", 1), ("confidence", 1))
        if name in new
    }
    # A place that stays keeps its fingerprint, or adding one file would vouch for the others.
    known = {str(anchor): anchor for anchor in before.anchors}
    return Draft(
        title=new.get("title"),
        body=new.get("body"),
        kind=new.get("kind"),
        ring=int(figures["ring"]) if "ring" in figures else None,
        scope=new.get("scope"),
        name=new.get("name"),
        tags=[new["tags"]] if "tags" in new else None,
        files=[known.get(one, one) for one in _lines(new["files"])] if "files" in new else None,
        importance=figures.get("importance"),
        confidence=figures.get("confidence"),
        attributes=_attributes(before, new["attributes"]) if "attributes" in new else None,
    )


def _attributes(before: Memory, text: str) -> dict[str, Any]:
    given: dict[str, Any] = dict.fromkeys(before.attributes)  # None removes one
    for line in _lines(text):
        key, equals, value = (part.strip() for part in line.partition("="))
        if not (key and equals):
            raise Invalid(f"an attribute is written as key = value, not {cut(line, 40)!r}")
        given[key] = _parsed(value)
    return given


def _parsed(value: str) -> Any:
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value


def _spelled(value: Any) -> str:
    """Text stands bare, unless it would be read back as something else."""
    is_bare = isinstance(value, str) and value.isprintable() and _parsed(value.strip()) == value
    return value if is_bare else json.dumps(value, ensure_ascii=False)


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]
