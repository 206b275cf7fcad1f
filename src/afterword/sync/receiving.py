"""What a peer's revisions may do to this store."""

from collections import Counter
from collections.abc import Sequence

from afterword.context import Actor, Context
from afterword.errors import Denied, Invalid
from afterword.memory.model import Memory, Revision
from afterword.memory.records import revision_from_record
from afterword.memory.text import cut
from afterword.store import memories, revisions, shares
from afterword.store.shares import Share
from afterword.sync import rules, sending
from afterword.sync.channel import Parcel
from afterword.writing import adopt, trash

_LONGEST_LEAP = 1_000_000  # a clock set near its limit would put a memory beyond all edits


def receive(
    ctx: Context, share: Share, parcels: Sequence[Parcel], warnings: list[str]
) -> Counter[str]:
    """Counts what was stored, purged and proposed. Call inside a transaction."""
    # A memory may move between two projects that both sync with this peer.
    siblings = [one for one in shares.every(ctx.db) if one.peer == share.peer]
    within = {project for one in siblings for project in sending.reach(ctx.db, one)}
    outcomes = Counter[str]()
    for project, record in parcels:
        if project not in within:
            continue
        try:
            outcomes[_take(ctx, share, within, parse(ctx, record, project))] += 1
        except (Invalid, Denied) as error:
            warnings.append(f"a revision of {cited(record)} was not taken: {error}")
    return outcomes


def parse(ctx: Context, record: object, project: str) -> Revision:
    revision = revision_from_record(record, project)
    adopt.require_ids(revision)
    if revision.clock > _LONGEST_LEAP and (
        revision.clock > revisions.next_clock(ctx.db, revision.memory) + _LONGEST_LEAP
    ):
        raise Invalid("its clock is too far ahead of the memory's")
    return revision


def cited(record: object) -> str:
    memory = record.get("memory") if isinstance(record, dict) else None
    return ascii(cut(str(memory), 100)[:12])[1:-1]


def _take(ctx: Context, share: Share, within: set[str], revision: Revision) -> str:
    db, id = ctx.db, revision.memory
    before = memories.get(db, id)
    is_shared = bool(shares.shared_since(db, share.peer, [id]))
    if before and before.project not in within:
        return "ignored"
    if before and not is_shared and (before.is_rule or not sending.is_for_sharing(share, before)):
        return "ignored"
    if known := revisions.get(db, revision.id):
        # Our own, back from the server under the name that it knows this member by.
        if is_shared and known.memory == id and not share.is_folder:
            adopt.credit(ctx, known, revision)
        return "known"
    if before is None and revisions.is_known(db, id):
        return "ignored"  # purged here, which no edit outlives
    about_rule = any(one and one.is_rule for one in (before, revision.snapshot))
    if not share.trust_rules and (about_rule or rules.has_heard_of(db, id)):
        proposed = rules.offer(ctx, revision, before)
        if about_rule or not revision.snapshot:
            return "proposed" if proposed else "ignored"
    if revision.snapshot:
        after = adopt.adopt(ctx, [revision], rules=share.trust_rules)
        if before and after and after.state == "active" and after.origin == "hook":
            _keep_forgotten(ctx, after)
    else:
        adopt.adopt_purge(ctx, revision, rules=share.trust_rules)
    if share.trust_rules and about_rule:
        rules.retire_copies(ctx, revision, ("proposed", "active"))
    revisions.set_source(db, revision.id, share.peer)
    shares.mark_shared(db, share.peer, [(id, revision.clock)])
    return "purged" if before and not revision.snapshot else "stored"


def _keep_forgotten(ctx: Context, memory: Memory) -> None:
    """Capture that went on elsewhere, unaware, does not outrank somebody's wish to forget."""
    deliberate = [one for one in revisions.of(ctx.db, memory.id) if one.origin != "hook"]
    if deliberate and (last := deliberate[-1]).action == "forget" and not memory.is_rule:
        trash.forget(ctx.acting_as(Actor("agent", last.author)), memory.id, last.reason)
