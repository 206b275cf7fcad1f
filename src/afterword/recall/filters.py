"""From the filters that a person or an agent gives, to a selection."""

from collections.abc import Sequence

from afterword.context import Context
from afterword.memory.checks import clean_kind, clean_ring, clean_tags
from afterword.memory.model import RINGS, RULE_RINGS
from afterword.memory.times import parse_since
from afterword.store.selection import Selection

WITHOUT_RULES = tuple(ring for ring in RINGS if ring not in RULE_RINGS)


def select(
    ctx: Context,
    *,
    kinds: Sequence[str] = (),
    rings: Sequence[int] = (),
    tags: Sequence[str] = (),
    since: str | None = None,
    all_projects: bool = False,
) -> Selection:
    return Selection(
        ctx.everywhere() if all_projects else ctx.scope,
        rings=tuple(sorted(set(map(clean_ring, rings)))) or RINGS,
        kinds=tuple(map(clean_kind, kinds)),
        tags=clean_tags(tags),
        since=parse_since(since) if since else None,
    )
