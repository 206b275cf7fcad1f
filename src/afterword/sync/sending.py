"""What may leave this machine."""

from typing import NamedTuple

from afterword.memory.model import KNOWLEDGE, RECORD, USER_SCOPE, Memory, Revision
from afterword.memory.records import revision_to_record
from afterword.store import memories, projects, revisions, shares
from afterword.store.database import Database
from afterword.store.shares import Share
from afterword.sync import rules
from afterword.sync.channel import PAGE, PAGE_BYTES, Parcel


class Batch(NamedTuple):
    revisions: list[Revision]
    parcels: list[Parcel]
    through: int  # how far into the log it reaches
    more: bool


def reach(db: Database, share: Share) -> set[str]:
    """The projects that this share covers now."""
    open_ones = {one.id for one in projects.every(db) if not one.isolated}
    return {USER_SCOPE, *open_ones} if share.is_folder else open_ones & {share.project}


def is_for_sharing(share: Share, memory: Memory) -> bool:
    if memory.is_rule:
        return memory.state != "proposed" and not rules.original_of(memory)
    if memory.ring == RECORD:
        if memory.kind == "handoff":  # an automatic one is for its own work tree
            return "event" not in memory.attributes
        return share.sessions or (share.is_folder and memory.kind == "checkpoint")
    return memory.ring == KNOWLEDGE


def next_batch(db: Database, share: Share, with_rules: bool) -> Batch:
    end, within = revisions.last_seq(db), reach(db, share)
    logged = revisions.after(db, None if share.is_folder else share.project, share.sent, PAGE)
    fresh = [one for one in logged if one.source != share.peer or one.seq <= share.relay]
    ids = list({one.revision.memory for one in fresh})
    current, since = memories.get_many(db, ids), shares.shared_since(db, share.peer, ids)

    def leaves(revision: Revision) -> bool:
        then, now = revision.snapshot, current.get(revision.memory)
        was_shared = revision.memory in since and revision.clock >= since[revision.memory]
        # What somebody does to a shared memory spreads; what capture and retention do need not.
        follows = was_shared and revision.origin != "hook"
        if revision.project not in within or not then:
            return follows and revision.project in within
        if not now or now.project not in within:
            return False
        if then.is_rule and not (with_rules and is_for_sharing(share, then)):
            return False
        if rules.is_unapproved(db, revision):
            return False
        return follows or (
            is_for_sharing(share, then) and (was_shared or is_for_sharing(share, now))
        )

    chosen, parcels, size = list[Revision](), list[Parcel](), 0
    for seq, source, length, revision in fresh:
        if leaves(revision):
            since.setdefault(revision.memory, revision.clock)
            relayed = {"relayed": True} if source == share.peer else {}
            chosen.append(revision)
            parcels.append(Parcel(revision.project, revision_to_record(revision) | relayed))
            if (size := size + length) > PAGE_BYTES:
                return Batch(chosen, parcels, seq, more=True)
    if len(logged) == PAGE:
        return Batch(chosen, parcels, logged[-1].seq, more=True)
    return Batch(chosen, parcels, max([end, *(one.seq for one in logged)]), more=False)
