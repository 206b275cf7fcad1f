"""The state of this project's memory, in figures."""

from typing import Any

from afterword import __version__
from afterword.capture import summary_quota
from afterword.context import Context, lookup, privacy
from afterword.embedding import download
from afterword.machine import faults
from afterword.memory.model import RING_NAMES, RINGS, STATES
from afterword.memory.text import count, tokens
from afterword.memory.times import DAY, now
from afterword.recall import rules
from afterword.store import injections, memories, passages
from afterword.store.selection import Selection
from afterword.sync import lag
from afterword.upkeep import health


def gather(ctx: Context) -> dict[str, Any]:
    """Also the form of `status --json`."""
    by_ring = memories.count_by(ctx.db, Selection(ctx.scope), "ring")
    by_state = memories.count_by(ctx.db, Selection(ctx.scope, states=STATES), "state")
    model, loaded, pause = ctx.settings.recall_model, rules.load(ctx), privacy.current_pause(ctx)
    week = injections.tokens_by_day(ctx.activity, ctx.scope, now() - 7 * DAY)
    score, causes = health.assess(ctx)
    return {
        "version": __version__,
        "project": ctx.project.name,
        "isolated": ctx.project.isolated,
        "paused": pause and privacy.describe(pause),
        "rings": {str(ring): by_ring.get(ring, 0) for ring in RINGS},
        "states": {state: by_state.get(state, 0) for state in STATES},
        "index": {
            "mode": "hybrid" if download.find(model) else "keywords",
            "model": model,
            "unembedded": passages.count_unembedded(ctx.db),
        },
        "budget": {
            "rules": tokens(str(loaded.page)),
            "rules_limit": min(ctx.settings.rules_tokens, rules.MOST_TOKENS),
            "rules_left_out": len(loaded.left_out),
            "brief_limit": ctx.settings.brief_tokens,
        },
        "tokens_this_week": sum(week.values()),
        "sync": lag.gather(ctx),
        "summaries": {
            "provider": ctx.settings.summary_provider,
            "today": summary_quota.used_today(ctx),
            "daily_cap": ctx.settings.summary_daily_cap,
        },
        "health": {"score": score, "causes": [cause._asdict() for cause in causes]},
        "faults": len(faults.open_faults()),
        "warnings": lookup.doubts(ctx),
    }


def describe(status: dict[str, Any]) -> list[tuple[str, str]]:
    """A heading and a line for each fact worth telling."""
    states, budget = status["states"], status["budget"]
    rings = [
        f"{status['rings'][str(ring)]:,} in ring {ring} ({RING_NAMES[ring]})" for ring in RINGS
    ]
    aside = [f"{states[state]:,} {state}" for state in STATES[1:] if states[state]]
    unfit = f", {count(budget['rules_left_out'], 'rule')} left out" * bool(budget["rules_left_out"])
    lines = [
        ("Project", status["project"] + " (isolated)" * status["isolated"]),
        ("Paused", status["paused"]),
        ("Memories", ", ".join(rings)),
        ("Set aside", ", ".join(aside)),
        ("Recall", _recall(status["index"])),
        ("Rules", f"{budget['rules']:,} of {budget['rules_limit']:,} tokens{unfit}"),
        ("Brief", f"up to {budget['brief_limit']:,} tokens"),
        ("Injected", f"{count(status['tokens_this_week'], 'token')} in the last 7 days"),
        *(("Sync", lag.describe(entry)) for entry in status["sync"]),
        ("Summaries", _summaries(status["summaries"])),
        ("Health", f"{status['health']['score']} of 100"),
        *(
            (f"  -{one['points']}", f"{one['cause']}: {one['detail']}; {one['remedy']}")
            for one in status["health"]["causes"]
        ),
        *(("Warning", warning) for warning in status["warnings"]),
    ]
    return [(heading, line) for heading, line in lines if line]


def _summaries(usage: dict[str, Any]) -> str:
    if usage["provider"] == "none" and not usage["today"]:
        return "off; no model is called"
    return f"{usage['today']} of at most {usage['daily_cap']} today, by {usage['provider']}"


def _recall(index: dict[str, Any]) -> str:
    if index["mode"] == "hybrid":
        behind = f"; {count(index['unembedded'], 'passage')} still to embed"
        return f"by meaning and keywords ({index['model']}){behind * bool(index['unembedded'])}"
    if index["model"] == download.NO_MODEL:
        return "keywords only, as recall.model is none"
    return f"keywords only: the model {index['model']} is missing; `afterword doctor --fix` gets it"
