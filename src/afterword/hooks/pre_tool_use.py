"""The guard; then, for an edit, the client's memory files and other agents' claims."""

import os

from afterword.context import Context, guard, privacy
from afterword.hooks.event import Event
from afterword.hooks.reply import Reply
from afterword.machine import faults


def handle(ctx: Context, event: Event) -> Reply:
    # The guard needs no store, so it holds when that is damaged, and during a pause.
    if objection := _objection(event):
        return Reply(deny=objection)
    if not (event.is_edit and event.file):
        return Reply()
    with faults.contained("native memory"):
        if redirected := _capture_memory_file(ctx, event):
            return Reply(deny=redirected)
    return _check_claims(ctx, event)


def _objection(event: Event) -> str | None:
    if event.command:
        return guard.against_command(event.command, event.cwd)
    named = (event.file, event.path, event.pattern if event.tool_name == "Glob" else "")
    return next(filter(None, (guard.against_path(path, event.cwd) for path in named if path)), None)


def _capture_memory_file(ctx: Context, event: Event) -> str | None:
    """The reason for denying the write, but only once its text is safely stored."""
    from afterword.capture import native

    path = os.path.join(event.cwd, event.file)
    if not native.is_captured(ctx, path):
        return None
    is_whole = event.tool_name == "Write"
    text = event.content if is_whole else event.new_string or event.new_source
    if ctx.settings.capture_native_memory == "redirect":
        return native.redirect(ctx, path, text, is_whole)
    if event.tool_name == "Edit":
        text = native.edited(path, event.old_string, text, event.replace_all)
    native.mirror(ctx, path, text)
    return None


def _check_claims(ctx: Context, event: Event) -> Reply:
    from afterword.coordination import claims, presence
    from afterword.recall import delivery, render

    path = ctx.checkout and ctx.checkout.relative(os.path.join(event.cwd, event.file))
    if not path or privacy.is_switched_off():
        return Reply()
    claimed, edited = claims.in_the_way(ctx, presence.attend(ctx, event.transcript_path), path)
    if claimed and ctx.settings.claims_enforce:
        return Reply(deny=f"Afterword: {render.inline(str(claimed), 600)}. Work on something else.")
    key = f"warned:{path}:{claimed and claimed.holder.id}"
    if not (claimed or edited) or key in delivery.already_shown(ctx):
        return Reply()
    delivery.mark(ctx, [key])
    page = render.Page(f"Another agent is at work on {render.inline(path)}; edits may collide.")
    for fact in filter(None, (claimed, edited)):
        page.add(f"- {render.inline(str(fact), 600)}")
    return Reply(delivery.deliver(ctx, "claim", delivery.of_page(page, "")))
