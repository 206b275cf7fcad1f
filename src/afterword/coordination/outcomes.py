"""What agents report of their own work, and what that suggests."""

from typing import NamedTuple

from afterword.context import Context
from afterword.store import memories

ENOUGH = 5  # reports before a rate is given
_ENOUGH_FOR_A_MODEL = 3
TAG = "outcome"


class Record(NamedTuple):
    reports: int
    rate: float | None
    model: str | None

    def __str__(self) -> str:
        if self.rate is None:
            return ""
        advice = f"; suggested model {self.model}" if self.model else ""
        return f"success rate {self.rate:.0%} over {self.reports} reports{advice} (self-reported)"


def record_of(ctx: Context, role: str, tenant: str) -> Record:
    """From the latest reports of that role in this project."""
    every = (one.attributes for one in memories.tagged(ctx.db, ctx.project.id, TAG, 200))
    reports = [one for one in every if (one.get("role"), one.get("tenant")) == (role, tenant)][:50]
    if len(reports) < ENOUGH:
        return Record(len(reports), None, None)

    def merit(model: str) -> tuple[float, float]:
        """The success rate first; fewer tokens settle a tie."""
        runs = [one for one in reports if one.get("model") == model]
        spent = [one["tokens"] for one in runs if isinstance(one.get("tokens"), int)]
        rate = sum(bool(one.get("success")) for one in runs) / len(runs)
        return rate * (len(runs) >= _ENOUGH_FOR_A_MODEL), -sum(spent) / max(len(spent), 1)

    models = sorted({model for one in reports if isinstance(model := one.get("model"), str)})
    best = max(models, key=merit, default=None)
    rate = sum(bool(one.get("success")) for one in reports) / len(reports)
    return Record(len(reports), rate, best if best and merit(best)[0] >= 0.5 else None)
