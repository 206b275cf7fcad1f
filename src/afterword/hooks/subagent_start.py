"""A subagent gets none of the session's context, so it is given the rules afresh."""

from afterword.context import Context
from afterword.hooks import standing_rules
from afterword.hooks.event import Event
from afterword.hooks.reply import Reply


def handle(ctx: Context, event: Event) -> Reply:
    return standing_rules.give(ctx)[0]
