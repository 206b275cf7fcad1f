"""The tools that write."""

from collections.abc import Sequence
from typing import Any

from afterword.capture import echoes
from afterword.context import Context, lookup, privacy
from afterword.coordination import presence
from afterword.errors import Invalid
from afterword.memory.model import RELATED
from afterword.recall import advice, delivery, render
from afterword.writing import revise as revising
from afterword.writing import trash
from afterword.writing.draft import Draft
from afterword.writing.save import Saved, save


def remember(ctx: Context, **fields: Any) -> str:
    privacy.require_running(ctx)
    return report(ctx, save(ctx, _draft(**fields)))


def revise(ctx: Context, citation: str, **fields: Any) -> str:
    privacy.require_running(ctx)
    saved = revising.revise(ctx, citation, draft := _draft(**fields))
    if draft == Draft():
        presence.note_save(ctx)
        return f"Confirmed {saved.memory.citation} as still true."
    return report(ctx, saved)


def forget(ctx: Context, citation: str, reason: str | None = None) -> str:
    memory = trash.forget(ctx, citation, reason)
    records, files = echoes.of(ctx, [memory])
    page = render.Page("These repeat it. `forget` those that should go too.", length=4000)
    for file in files:
        page.add(f"- {render.inline(file)} (Claude Code's own memory: edit that file)")
    page.name_left_out([one for one in records if not page.add(render.entry(one), reserve=400)], "")
    return f"Moved {memory.citation} to the trash.\n{page}".strip()


def link(
    ctx: Context, source: str, target: str, relation: str | None = None, remove: bool = False
) -> str:
    other = lookup.resolve(ctx, target).citation
    if remove:
        return f"Unlinked {revising.unlink(ctx, source, target, relation).citation} from {other}."
    return f"Linked {revising.link(ctx, source, target, relation or RELATED).citation} to {other}."


def report(ctx: Context, saved: Saved) -> str:
    """The citation, then whatever the writer should act on."""
    memory, outcome = saved
    delivery.mark_shown(ctx, [memory])  # it knows what it has just written
    presence.note_save(ctx)
    ctx.catch_up_on_vectors(8)
    told = advice.after_saving(ctx, memory, outcome)
    lines = [f"{advice.OUTCOMES[outcome]} {memory.citation}."]
    lines += [f"Note: {warning}." for warning in told.warnings]
    if told.similar:
        page = render.Page(
            f"If {memory.citation} replaces one of these, `link` it there with relation supersedes."
        )
        for other, verdict, _ in told.similar:
            page.add(render.entry(other, render.snippet(other, other.body, 160), facts=[verdict]))
        lines.append(str(page))
    if told.tags:
        lines.append(f"Existing tags that fit: {render.inline(', '.join(told.tags))}.")
    return "\n".join(lines)


def _draft(links: Sequence[Any] = (), supersedes: Sequence[str] = (), **fields: Any) -> Draft:
    return Draft(links=tuple(map(_link, links)), supersedes=tuple(supersedes), **fields)


def _link(given: Any) -> tuple[str, str]:
    match given:
        case str(target):
            return RELATED, target
        case {"target": str(target), **rest} | {"citation": str(target), **rest}:
            return str(rest.get("relation") or RELATED), target
    raise Invalid('each of links is a citation, or {"target": citation, "relation": word}')
