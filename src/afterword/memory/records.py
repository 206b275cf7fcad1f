"""Memories and revisions as JSON: the form that `--json`, exports and revision snapshots share."""

from collections.abc import Mapping
from typing import Any

from afterword.errors import Invalid
from afterword.memory.model import ORIGINS, STATES, Anchor, Link, Memory, Revision
from afterword.memory.times import iso, parse_time

Json = dict[str, Any]

_PLAIN = (
    *("ring", "kind", "name", "title", "body", "state", "importance", "confidence"),
    *("origin", "author", "session", "branch", "commit"),
)


def to_snapshot(memory: Memory) -> Json:
    """Everything but the identity (id, project, revision), which its revision carries."""
    return {
        **{field: getattr(memory, field) for field in _PLAIN},
        "tags": list(memory.tags),
        "attributes": dict(memory.attributes),
        "anchors": [anchor._asdict() for anchor in memory.anchors],
        "links": [link._asdict() for link in memory.links],
        "created": iso(memory.created),
        "updated": iso(memory.updated),
    }


def to_record(memory: Memory, project_name: str | None) -> Json:
    return {
        "id": memory.id,
        "citation": memory.citation,
        "project": project_name,
        **to_snapshot(memory),
        "revision": memory.revision,
    }


def from_snapshot(data: Any, id: str, project: str, revision: str = "") -> Memory:
    """Checks shapes only; `checks.clean` judges the values. Missing fields take their defaults."""
    _expect("a memory", data, dict)
    given = {field: data[field] for field in _PLAIN if data.get(field) is not None}
    for field in given.keys() - {"ring", "importance", "confidence"}:
        _expect(field, given[field], str)
    for field, allowed in (("state", STATES), ("origin", ORIGINS)):
        if field in given and given[field] not in allowed:
            raise Invalid(f"{field} must be one of {', '.join(allowed)}, not {given[field]!r}")
    created = parse_time(data["created"]) if data.get("created") else 0.0
    return Memory(
        **{"id": id, "project": project, "title": "", "revision": revision, **given},
        tags=tuple(_expect("a tag", tag, str) for tag in _list(data, "tags")),
        attributes=_expect("attributes", data.get("attributes") or {}, dict),
        anchors=tuple(_anchor(anchor) for anchor in _list(data, "anchors")),
        links=tuple(_link(link) for link in _list(data, "links")),
        created=created,
        updated=parse_time(data["updated"]) if data.get("updated") else created,
    )


def revision_to_record(revision: Revision) -> Json:
    snapshot = revision.snapshot and to_snapshot(revision.snapshot)
    record = {**revision._asdict(), "at": iso(revision.at), "snapshot": snapshot}
    del record["project"]  # a project's id means nothing in another store
    return record


def revision_from_record(data: Any, project: str) -> Revision:
    _expect("a revision", data, dict)
    required = {
        field: _expect(f"a revision's {field}", data.get(field), str)
        for field in ("id", "memory", "replica", "origin", "action")
    }
    optional = {
        field: _expect(f"a revision's {field}", data.get(field), str | None)
        for field in ("parent", "author", "reason")
    }
    clock = _expect("a revision's clock", data.get("clock"), int)
    if not 0 <= clock < 2**53:
        raise Invalid("a revision's clock is out of range")
    snapshot = data.get("snapshot")
    if snapshot is not None:
        snapshot = from_snapshot(snapshot, required["memory"], project, required["id"])
    at = parse_time(data.get("at"))
    return Revision(**required, **optional, project=project, clock=clock, at=at, snapshot=snapshot)


def _anchor(data: Any) -> Anchor:
    _expect("an anchor", data, dict)
    return Anchor(
        path=_expect("an anchor's path", data.get("path"), str),
        symbol=_expect("an anchor's symbol", data.get("symbol"), str | None),
        start=_expect("an anchor's start", data.get("start"), int | None),
        end=_expect("an anchor's end", data.get("end"), int | None),
        lines=_expect("an anchor's lines", data.get("lines", ""), str),
        commit=_expect("an anchor's commit", data.get("commit"), str | None),
    )


def _link(data: Any) -> Link:
    _expect("a link", data, dict)
    relation = _expect("a link's relation", data.get("relation", "related"), str)
    return Link(relation, _expect("a link's target", data.get("target"), str))


def _list(data: Mapping[str, Any], field: str) -> list[Any]:
    items: list[Any] = _expect(field, data.get(field) or [], list)
    return items


def _expect(what: str, value: Any, shape: Any) -> Any:
    if isinstance(value, shape) and not isinstance(value, bool):  # an int only to Python
        return value
    names = {dict: "an object", list: "a list", int: "a whole number", int | None: "a whole number"}
    raise Invalid(f"{what} must be {names.get(shape, 'text')}, not {value!r:.40}")
