"""Rings 0 and 1, and the very text that a new session gets."""

from starlette.responses import Response

from afterword.context import privacy
from afterword.memory.text import tokens
from afterword.recall import brief, render, rules
from afterword.web.visit import Visit


def show(visit: Visit) -> Response:
    ctx = visit.ctx
    loaded, pause = rules.load(ctx), privacy.current_pause(ctx)
    opening = render.Page(length=40_000, budget=ctx.settings.brief_tokens)
    brief.fill(ctx, [opening])
    return visit.render(
        "rules.html",
        rules=loaded,
        text=str(loaded.page),
        used=tokens(str(loaded.page)),
        budget=min(ctx.settings.rules_tokens, rules.MOST_TOKENS),
        brief=str(opening),
        brief_used=tokens(str(opening)),
        paused=pause and privacy.describe(pause),
    )


ROUTES = (("GET", "/rules", show),)
