"""Who is at work, and one session's timeline."""

from starlette.responses import Response

from afterword.coordination import claims, overview, presence
from afterword.upkeep import timeline
from afterword.web.visit import Visit

_MOMENTS, _ALL_MOMENTS = 100, 5_000


def show(visit: Visit) -> Response:
    chosen = None
    if wanted := visit.query.get("session"):
        chosen = timeline.find(visit.ctx, wanted)
        visit.follow(chosen.session.project)
    ctx, latest = visit.ctx, timeline.latest(visit.ctx)
    chosen = chosen or next(iter(latest), None)
    limit = _ALL_MOMENTS if visit.query.get("history") == "all" else _MOMENTS
    moments, has_earlier = timeline.moments(ctx, chosen.session, limit) if chosen else ([], False)
    return visit.render(
        "sessions.html",
        overview=overview.gather(ctx, presence.visible_tenant(ctx)),
        checkpoints=timeline.checkpoints(ctx, 3),
        latest=latest,
        chosen=chosen,
        moments=moments,
        has_earlier=has_earlier and limit == _MOMENTS,
    )


def release(visit: Visit) -> Response:
    domain, tenant = visit.form.get("domain", ""), visit.form.get("tenant")
    ended = claims.take_away(visit.ctx, domain, tenant)[0]
    text = f"Released {ended.holder.agent}'s claim on {ended.claim.domain}"
    return visit.done(visit.back(visit.url("/sessions")), text)


ROUTES = (("GET", "/sessions", show), ("POST", "/release", release))
