"""The error guard: noticing an error that keeps coming back, or that has been fixed before."""

from afterword.capture import fingerprints, fixes
from afterword.context import Context
from afterword.memory.checks import scrub
from afterword.memory.model import derived_id
from afterword.memory.text import cut, one_line
from afterword.memory.times import now
from afterword.recall import delivery, render, standing
from afterword.store import failures, sessions
from afterword.store.failures import Failure
from afterword.writing.draft import Draft
from afterword.writing.spool import keep


def on_failure(ctx: Context, error: str, command: str, call: str) -> str:
    """What to tell the agent. `call` names the tool and its file, for a tool that is no shell."""
    signature = fingerprints.signature(error, command or call)
    fingerprint = fingerprints.fingerprint(signature if command else f"{call} {signature}")
    who = ctx.actor.session or "", ctx.actor.agent
    ran = cut(one_line(scrub(command[:4000])), 500)
    failure = Failure(*who, fingerprint, signature, ran, "", 1, now(), now())
    repeats = failures.count(ctx.activity, failure)

    page = render.Page(length=3000)
    if (fix := fixes.known(ctx, fingerprint)) and sessions.mark_shown(
        ctx.activity, *who, f"fix:{fix.id}"
    ):
        page.add("This error was met before in this project. What worked then:")
        page.add_long(fix, 1500, cautions=standing.cautions(ctx, fix))
    told = delivery.of_page(page, "fixed this error before")
    if 0 < (limit := ctx.settings.guard_repeats) <= repeats:
        warning = (
            f"Recurring error (×{repeats}): {render.inline(signature, 400)}\n"
            "Running it again will not help. Find the cause before retrying."
        )
        told = told._replace(text=f"{warning}\n{told.text}".strip())
        if repeats == limit:
            keep(ctx, _dead_end(ctx, failure, call, repeats))
    return delivery.deliver(ctx, "error", told)


def _dead_end(ctx: Context, failure: Failure, call: str, repeats: int) -> Draft:
    what = f"`{failure.command}`" if failure.command else call
    return Draft(
        title=f"Recurring error: {cut(failure.signature, 200)}",
        body=f"{what} failed this way {repeats} times in one session. Retrying did not help.",
        kind="dead_end",
        importance=0.3,
        attributes={"fingerprint": failure.fingerprint},
        id=derived_id("dead end", ctx.capture_key, failure.fingerprint),
    )
