"""What agents report of their own work, and what that suggests."""

from collections.abc import Sequence
from typing import NamedTuple

from afterword.context import Context
from afterword.coordination import presence
from afterword.errors import Invalid
from afterword.memory.checks import scrub, title_from
from afterword.memory.model import RECORD, Memory, random_id
from afterword.memory.text import cut, one_line
from afterword.store import memories
from afterword.writing.draft import Draft
from afterword.writing.save import record, save

ENOUGH = 5  # reports before a rate is given
_ENOUGH_FOR_A_MODEL = 3
_TAG = "outcome"


class Record(NamedTuple):
    reports: int
    rate: float | None
    model: str | None

    def __str__(self) -> str:
        if self.rate is None:
            return ""
        advice = f"; suggested model {self.model}" if self.model else ""
        return f"success rate {self.rate:.0%} over {self.reports} reports{advice} (self-reported)"


def report(
    ctx: Context,
    task: str,
    success: bool,
    model: str = "",
    tokens: int | None = None,
    worked: Sequence[str] = (),
    failed: Sequence[str] = (),
) -> list[Memory]:
    """The report, then the lessons that it gave. All are stored, or none."""
    if not (task := cut(one_line(scrub(task)), 200)):
        raise Invalid("a report needs the task; say in a line what the work was")
    me = presence.attend(ctx)
    facts = {"success": success, "role": me.role, "tenant": me.tenant, "tokens": tokens}
    body = "\n".join([*(f"Worked: {one}" for one in worked), *(f"Failed: {one}" for one in failed)])
    draft = Draft(
        *(f"{'Succeeded' if success else 'Failed'}: {task}", body, "summary", RECORD),
        tags=[_TAG],
        attributes={**facts, "model": one_line(model)[:80] or None},
        id=random_id(),
    )
    ctx.enrol()
    with ctx.db.write():
        outcome = record(ctx, draft, distinct=True)
        assert outcome
        lessons = [
            save(ctx, _lesson(kind, how, text, task, outcome)).memory
            for kind, how, texts in (("lesson", "Worked", worked), ("dead_end", "Failed", failed))
            for text in texts
            if scrub(text).strip()
        ]
    presence.note_save(ctx)
    return [outcome, *lessons]


def record_of(ctx: Context, role: str, tenant: str) -> Record:
    """From the latest reports of that role in this project."""
    every = (one.attributes for one in memories.tagged(ctx.db, ctx.project.id, _TAG, 200))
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


def _lesson(kind: str, how: str, text: str, task: str, outcome: Memory) -> Draft:
    title = title_from(one_line(scrub(text)), 250)
    rest = "" if title == one_line(text) else f"{text}\n"
    return Draft(
        f"{how}: {title}", f"{rest}On the task: {task}", kind, links=[("from", outcome.id)]
    )
