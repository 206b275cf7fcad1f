"""What somebody who has just saved a memory should know."""

from typing import NamedTuple

from afterword.context import Context
from afterword.machine import faults
from afterword.memory.model import KNOWLEDGE, Memory
from afterword.memory.redact import MASK
from afterword.memory.text import count
from afterword.recall import rules, similar, tags
from afterword.recall.similar import Likeness
from afterword.store import memories

OUTCOMES = {
    "created": "Saved",
    "updated": "Updated",
    "duplicate": "Already saved as",
    "proposed": "Proposed",
}


class Advice(NamedTuple):
    warnings: list[str]
    similar: list[Likeness]
    tags: list[str]


def after_saving(ctx: Context, memory: Memory, outcome: str) -> Advice:
    """Never fails: the memory is saved, and an error now would say that it is not."""
    advice = Advice([], [], [])
    if MASK in memory.text:
        advice.warnings.append(f"what looked like a secret is stored as {MASK}")
    if outcome == "proposed":
        how = "the server's web UI" if ctx.is_shared else "`afterword review` in another terminal"
        advice.warnings.append(
            "only the person can write a rule, so this is a proposal and not in force; "
            f"they can approve it with {how}"
        )
    with faults.contained("advice"):
        if memory.is_rule and outcome != "proposed" and (left_out := rules.load(ctx).left_out):
            advice.warnings.append(
                f"{count(len(left_out), 'rule')} will not fit in a session's budget "
                f"({', '.join(rule.citation for rule in left_out[:5])}); shorten or forget some"
            )
        if memory.ring == KNOWLEDGE and outcome == "created":
            hits = similar.neighbours(ctx, memory)
            advice.similar.extend(similar.replaceable(memory, hits))
            known = list(memories.tag_counts(ctx.db, ctx.scope))
            fitting = tags.fitting(memory.text, known, hits)
            advice.tags.extend([tag for tag in fitting if tag not in memory.tags][:5])
    return advice
