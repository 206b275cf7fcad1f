"""The notes that are anchored to a file, for when the agent opens it."""

import os

from afterword.context import Context
from afterword.machine.checkout import Checkout
from afterword.memory.model import KNOWLEDGE
from afterword.memory.times import DAY
from afterword.recall import delivery, render, standing
from afterword.recall.delivery import Delivery
from afterword.store import memories, state

_MOST, _LENGTH = 4, 1500


def notes(ctx: Context, checkout: Checkout, path: str) -> Delivery:
    """What does not fit is only named: the next look at the file brings nothing more."""
    parts = path.split("/")
    places = ["/".join(parts[:depth]) for depth in range(1, len(parts) + 1)]
    anchored = memories.anchored_to(ctx.db, ctx.project.id, places + _earlier(ctx, checkout, path))
    if not anchored:
        return Delivery()
    shown = delivery.already_shown(ctx)
    found = [one for one in anchored if one.ring == KNOWLEDGE and one.id not in shown]
    if not found or f"file:{path}" in shown:
        return Delivery()
    page = render.Page(f"Notes tied to {render.inline(path)}. {render.AS_DATA}", length=_LENGTH)
    for memory in found[:_MOST]:
        text = render.snippet(memory, memory.body, 700 // len(found[:_MOST]))
        page.add(render.entry(memory, text, standing.cautions(ctx, memory)), memory, reserve=100)
    if left_out := [one for one in found if one not in page.memories]:
        page.name_left_out(left_out, "`recall` the path for them.")
        delivery.mark(ctx, [f"file:{path}"])
    return delivery.of_page(page, f"anchored to {path}")


def _earlier(ctx: Context, checkout: Checkout, path: str) -> list[str]:
    """The names that git says this file had. It is asked again only when its index has changed."""
    try:
        stamp = os.stat(os.path.join(checkout.git_dir or "\0", "index")).st_mtime_ns
    except (OSError, ValueError):
        return []
    key = f"renames.{checkout.root}"
    known_at, renames = state.get(ctx.activity, key, (0, {}))
    if known_at != stamp:
        renames = _renames(checkout, memories.anchored_paths(ctx.db, ctx.project.id))
        state.put(ctx.activity, key, (stamp, renames), DAY)
    return [old for old, new in renames.items() if new == path]


def _renames(checkout: Checkout, anchored: list[str]) -> dict[str, str]:
    if missing := [one for one in anchored if not os.path.exists(f"{checkout.root}/{one}")]:
        from afterword.anchors.renames import follow

        return follow(checkout, missing)
    return {}
