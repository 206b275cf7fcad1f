"""What changed between two versions of a memory."""

import difflib

from afterword.memory.model import Memory

_FIELDS = ("kind", "ring", "state", "name", "importance", "confidence")


def difference(before: Memory | None, after: Memory | None) -> list[str]:
    """The lines of a unified diff, without its headers."""
    lines = difflib.unified_diff(_lines(before), _lines(after), lineterm="", n=1)
    return [line for line in list(lines)[2:] if not line.startswith("@@")]


def _lines(memory: Memory | None) -> list[str]:
    if memory is None:
        return []
    return [
        f"title: {memory.title}",
        *(
            f"{field}: {value}"
            for field in _FIELDS
            if (value := getattr(memory, field)) is not None
        ),
        *(f"tag: {tag}" for tag in memory.tags),
        *(f"{key}: {value}" for key, value in memory.attributes.items()),
        *(f"file: {anchor}" for anchor in memory.anchors),
        *(f"link: {link.relation} {link.target[:12]}" for link in memory.links),
        *memory.body.splitlines(),
    ]
