"""Counts, growth, cost and faults."""

from starlette.responses import Response

from afterword.machine import faults
from afterword.store import memories
from afterword.store.selection import Selection
from afterword.upkeep import status, trends
from afterword.web import charts
from afterword.web.visit import Visit


def show(visit: Visit) -> Response:
    ctx, figures = visit.ctx, status.gather(visit.ctx)
    active = Selection(ctx.scope)
    return visit.render(
        "health.html",
        status=figures,
        facts=status.describe(figures),
        kinds=memories.count_by(ctx.db, active, "kind"),
        origins=memories.count_by(ctx.db, active, "origin"),
        growth=charts.lay_out(trends.growth(ctx)),
        spending=charts.lay_out(trends.tokens(ctx)),
        faults=_faults() if visit.visitor.is_local else None,
    )


def _faults() -> list[list[faults.Fault]]:
    """Newest first, with the repeats of each together."""
    alike: dict[tuple[str, str], list[faults.Fault]] = {}
    for fault in reversed(faults.open_faults()):
        alike.setdefault((fault.where, fault.message), []).append(fault)
    return list(alike.values())


ROUTES = (("GET", "/health", show),)
