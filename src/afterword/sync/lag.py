"""How far this machine is behind its peers. Asks nothing of the network."""

from collections.abc import Sequence
from typing import Any

from afterword.context import Context
from afterword.memory.text import count
from afterword.memory.times import DAY, age, iso, now, parse_time
from afterword.store import shares, state
from afterword.store.shares import EVERY_PROJECT, Share
from afterword.sync import login, sending

_MOST_COUNTED = 5_000


def address(share: Share) -> str:
    return share.peer if share.is_folder else share.peer.rpartition("#")[0]


def note(ctx: Context, share: Share, error: str | None, warnings: Sequence[str]) -> None:
    """An outage is no fault, so it is kept here for `status` rather than in the fault log."""
    last = last_round(ctx, share)
    outcome = {"tried": now(), "synced": last.get("synced") if error else now(), "error": error}
    state.put(ctx.activity, _key(share), outcome, None)
    if warnings:
        state.put(ctx.activity, f"{_key(share)}.warning", warnings[-1], DAY)


def last_round(ctx: Context, share: Share) -> dict[str, Any]:
    return dict(state.get(ctx.activity, _key(share), {}))


def gather(ctx: Context) -> list[dict[str, Any]]:
    """One entry for each peer of this project."""
    found = []
    for share in shares.every(ctx.db):
        if share.project in (ctx.project.id, EVERY_PROJECT) and not ctx.project.isolated:
            last = last_round(ctx, share)
            entry = {
                "peer": address(share),
                "sessions": share.sessions,
                "trust_rules": share.trust_rules,
                "waiting": waiting(ctx, share, _MOST_COUNTED),
                "synced": last.get("synced") and iso(last["synced"]),
                "error": last.get("error"),
                "warning": state.get(ctx.activity, f"{_key(share)}.warning"),
            }
            found.append(entry)
    return found


def describe(entry: dict[str, Any]) -> str:
    when = f"last synced {age(parse_time(entry['synced']))}" if entry["synced"] else "never synced"
    more = " or more" * (entry["waiting"] >= _MOST_COUNTED)
    parts = [f"{entry['peer']}, {when}, {count(entry['waiting'], 'change')}{more} waiting"]
    return "; ".join(filter(None, [*parts, entry["error"] or entry["warning"]]))


def waiting(ctx: Context, share: Share, enough: int) -> int:
    """Revisions still to send, counted until there are `enough`."""
    member = None if share.is_folder else login.current()
    with_rules = share.is_folder or (member is not None and member.access == "operator")
    found, more = 0, True
    while more and found < enough:
        batch = sending.next_batch(ctx.db, share, with_rules)
        found, more, share = (
            found + len(batch.parcels),
            batch.more,
            share._replace(sent=batch.through),
        )
    return found


def _key(share: Share) -> str:
    return f"sync.{share.peer}.{share.project}"
