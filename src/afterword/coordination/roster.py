"""Sessions and their claims, as a machine and a team server tell each other of them.

Times are seconds from now, so that no two clocks are ever compared.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from afterword.coordination import domains
from afterword.errors import Invalid
from afterword.memory.checks import number, scrub
from afterword.memory.records import Json
from afterword.memory.text import cut, one_line, printable
from afterword.memory.times import DAY, now
from afterword.store.claims import Claim
from afterword.store.sessions import Session

MOST = 200  # items in any one list
_LONGEST = 365 * DAY


class Entry(NamedTuple):
    session: Session
    claims: Sequence[Claim] = ()
    handoffs: Sequence[str] = ()  # those that it would take, the best first


def to_record(entry: Entry) -> Json:
    session, at = entry.session, now()
    named = ("id", "member", "tenant", "role", "run", "branch", "task")
    return {
        **{field: getattr(session, field) for field in named},
        "idle": min(max(at - session.seen, 0), _LONGEST),
        "claims": [
            {"domain": one.domain, "task": one.task, "seconds": max(one.expires - at, 0)}
            for one in entry.claims[:MOST]
        ],
        "handoffs": list(entry.handoffs[:MOST]),
    }


def from_record(record: Json, project: str) -> Entry:
    id, tenant, role = (text(record, field) for field in ("id", "tenant", "role"))
    if not (id and tenant and role):
        raise Invalid("a session needs an id, a tenant and a role")
    seen = now() - number("idle", record.get("idle", 0), 0, _LONGEST)
    session = Session(
        *(id, project, tenant, role, int(number("run", record.get("run", 1), 1, 10**9))),
        pid=None,
        attended=False,
        root=None,
        branch=text(record, "branch"),
        transcript=None,
        previous=None,
        task=text(record, "task"),
        started=seen,
        seen=seen,
        settled=True,  # there is no transcript here to capture
        member=text(record, "member"),
    )
    claims = [
        Claim(
            *(project, tenant, domains.clean(text(one, "domain") or "", None), id),
            task=text(one, "task"),
            expires=now() + number("seconds", one.get("seconds"), 0, _LONGEST),
        )
        for one in listed(record, "claims", dict)
    ]
    return Entry(session, claims, listed(record, "handoffs", str))


def listed(record: Json, field: str, kind: type) -> list[Any]:
    items = record.get(field) or []
    if not isinstance(items, list) or not all(isinstance(one, kind) for one in items):
        raise Invalid(f"{field} must be a list of {'objects' if kind is dict else 'texts'}")
    if len(items) > MOST:
        raise Invalid(f"the limit is {MOST} {field} in one request; send fewer")
    return items


def text(record: Json, field: str) -> str | None:
    if not isinstance(value := record.get(field) or "", str):
        raise Invalid(f"{field} must be text")
    return cut(one_line(printable(scrub(value[:2000]))), 200) or None
