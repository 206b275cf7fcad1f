"""The person's answer to a proposed rule."""

from afterword.context import Context, lookup
from afterword.errors import Conflict, Invalid
from afterword.memory.model import Memory
from afterword.memory.times import now
from afterword.writing.commit import commit
from afterword.writing.save import require_free_name, retire_replaced


def approve(ctx: Context, citation: str, expected: str | None = None) -> Memory:
    """`expected` is the revision that the person read."""
    ctx.actor.require_operator("approve a rule")
    with ctx.db.write():
        proposal = _proposal(ctx, citation)
        if expected and proposal.revision != expected:
            raise Conflict(f"{proposal.citation} was changed meanwhile; read it again")
        rule = commit(ctx, proposal, proposal._replace(state="active", updated=now()), "approve")
        retire_replaced(ctx, rule)
        require_free_name(ctx, rule)
    return rule


def reject(ctx: Context, citation: str) -> Memory:
    ctx.actor.require_operator("reject a rule")
    with ctx.db.write():
        proposal = _proposal(ctx, citation)
        return commit(ctx, proposal, proposal._replace(state="forgotten"), "reject")


def _proposal(ctx: Context, citation: str) -> Memory:
    memory = lookup.resolve(ctx, citation)
    if memory.state != "proposed":
        raise Invalid(f"{memory.citation} is not a proposal; `afterword review` lists them")
    return memory
