"""A subagent gets none of the session's context, so it is given the rules, and its role's text."""

from afterword.context import Context
from afterword.coordination import presence, roles
from afterword.hooks import standing_rules
from afterword.hooks.event import Event
from afterword.hooks.reply import Reply, joined
from afterword.machine import faults
from afterword.memory import limits
from afterword.memory.text import units


def handle(ctx: Context, event: Event) -> Reply:
    reply, loaded = standing_rules.give(ctx)
    if loaded and (role := presence.role_name(event.agent_type.rpartition(":")[2])):
        with faults.contained("role"):
            text = roles.text_for(ctx, role, limits.HOOK_OUTPUT - units(reply.context) - 1)
            return reply._replace(context=joined(reply.context, text))
    return reply
