"""What the person is told when a session starts."""

from afterword.context import Context, lookup, privacy
from afterword.machine import faults, processes
from afterword.memory.text import count, cut
from afterword.recall import rules
from afterword.store import shares


def about_faults() -> list[str]:
    """Needs no database, which may be what is at fault."""
    if not (unseen := faults.unseen()):
        return []
    if processes.is_attended():  # under `claude -p` nobody reads it
        faults.mark_seen()
    latest = f"{unseen[-1].where}: {cut(unseen[-1].message, 200)}"
    return [f"{count(len(unseen), 'fault')} since last time ({latest}). See `afterword doctor`."]


def about_store(ctx: Context, loaded: rules.Rules) -> list[str]:
    found = [f"{doubt[0].upper()}{doubt[1:]}." for doubt in lookup.doubts(ctx)]
    if ctx.settings.problems:
        found.append("Nothing is captured until the settings are corrected.")
    if pause := privacy.current_pause(ctx):
        found.append(f"Capture and recall are {privacy.describe(pause)}.")
    if loaded.left_out:
        found.append(f"{count(len(loaded.left_out), 'rule')} did not fit; shorten or forget some.")
    if waiting := rules.proposals(ctx):
        found.append(f"{count(len(waiting), 'proposed rule')} to approve: `afterword review`.")
    with faults.contained("activity"):
        if changed := rules.changes(ctx, loaded, acknowledge=processes.is_attended()):
            found.append(changed)
        if shares.every(ctx.db):
            from afterword.sync import lag

            found += [f"Sync has been failing for over a day: {one}." for one in lag.stuck(ctx)]
    return found
