"""From an event to its handler. Nothing that goes wrong in one reaches the session."""

import os
from typing import TYPE_CHECKING

from afterword.context import Actor, Context, Databases
from afterword.hooks.event import Event, wire_of
from afterword.machine import checkout, faults, processes

if TYPE_CHECKING:
    from afterword.embedding.loader import Loader

PATIENCE = 0.4  # seconds that a hook waits for a lock


def answer(
    event: Event,
    databases: Databases,
    project: str | None,
    pid: int | None,
    loader: "Loader | None" = None,
    client: str = "claude",
) -> str:
    """The JSON for the client, or nothing."""
    if os.environ.get(processes.SUMMARISING):
        return ""
    with faults.contained(event.event):
        launch = os.environ.get("CLAUDE_PROJECT_DIR") or event.cwd or os.getcwd()
        if event.scope:
            from afterword.hooks import precedence

            if precedence.hook_is_outranked(client, event.scope, launch):
                return ""
        actor = Actor("hook", processes.user_name(), event.session_id or None, event.agent_id, pid)
        ctx = Context(databases, actor, checkout.locate(launch, event.cwd), project, loader)
        module = f"afterword.hooks.{wire_of(event.event).command.replace('-', '_')}"
        reply: str = __import__(module, fromlist=["handle"]).handle(ctx, event).to_json(event.event)
        return reply
    return ""
