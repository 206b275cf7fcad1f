"""The tools for stopping, passing work on, and working beside other agents."""

from collections.abc import Sequence
from typing import Any

from afterword.capture import checkpoints
from afterword.context import Context, privacy
from afterword.coordination import claims, outcomes, overview
from afterword.errors import Invalid
from afterword.recall import delivery, render

ACTIONS = ("claim", "extend", "release", "observe", "report")


def checkpoint(
    ctx: Context,
    task: str,
    done: Sequence[str] = (),
    next: Sequence[str] = (),
    context: str = "",
    handoff_to: str | None = None,
) -> str:
    privacy.require_running(ctx)
    saved = checkpoints.by_request(ctx, task, done, next, context, handoff_to or None)
    if to := saved.attributes.get("to"):
        taker = "any role" if to == "any" else f"the role {render.inline(to)}"
        return f"Handed over as {saved.citation}. The next session of {taker} here receives it."
    return f"Saved the resume point as {saved.citation}."


def coordinate(
    ctx: Context,
    action: str,
    domain: str = "",
    ttl_minutes: float = claims.DEFAULT_MINUTES,
    task: str = "",
    **reported: Any,
) -> str:
    if action == "observe":
        return overview.observe(ctx)
    if action == "report":
        return _report(ctx, task, **reported)
    if action == "release":
        released = ", ".join(one.claim.domain for one in claims.release(ctx, domain))
        return render.inline(f"Released {released}.", 2000)
    if not ttl_minutes:
        raise Invalid("ttl_minutes must be more than 0; `release` ends a claim")
    if action == "extend":
        verb, held = "Extended", claims.extend(ctx, domain, ttl_minutes)
    else:
        verb, held = "Claimed", [claims.claim(ctx, domain, ttl_minutes, task)]
    return "\n".join(render.inline(f"{verb} {one.claim.domain} {one.expiry}.") for one in held)


def _report(ctx: Context, task: str, success: bool | None = None, **reported: Any) -> str:
    privacy.require_running(ctx)
    if success is None:
        raise Invalid("a report needs success, true or false")
    outcome, *lessons = outcomes.report(ctx, task, success, **reported)
    delivery.mark_shown(ctx, [outcome, *lessons])
    learned = f" Lessons: {', '.join(one.citation for one in lessons)}." if lessons else ""
    return f"Recorded the outcome as {outcome.citation}.{learned}"
