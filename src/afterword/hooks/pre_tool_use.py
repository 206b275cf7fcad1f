"""The guard. It needs no store, so it holds when that is damaged, and during a pause."""

from afterword.context import Context, guard
from afterword.hooks.event import Event
from afterword.hooks.reply import Reply


def handle(ctx: Context, event: Event) -> Reply:
    if objection := _objection(event):
        return Reply(deny=objection)
    return Reply()


def _objection(event: Event) -> str | None:
    if event.command:
        return guard.against_command(event.command, event.cwd)
    named = (event.file, event.path, event.pattern if event.tool_name == "Glob" else "")
    return next(filter(None, (guard.against_path(path, event.cwd) for path in named if path)), None)
