"""What the dialects have in common."""

from typing import Any

from afterword.context import Context, identity, lookup
from afterword.errors import Denied, NotFound
from afterword.mcp import catalogue
from afterword.mcp.tool import Schema, Tool, check
from afterword.memory import limits
from afterword.memory.text import cut, one_line, storable
from afterword.recall import render
from afterword.store import memories, projects

ID: Schema = {"description": "A citation, or the id that it had before it was imported"}


def our(name: str) -> Tool:
    return next(tool for tool in catalogue.TOOLS if tool.name == name)


def ours(ctx: Context, name: str, /, **arguments: Any) -> str:
    """Call one of our tools just as the model would."""
    return our(name).run(ctx, **check(our(name), arguments))


def save(ctx: Context, title: str = "", *paragraphs: str | None, **fields: Any) -> str:
    """Other tools take titles of any length, or none."""
    if len(one_line(title)) > limits.TITLE:
        title, paragraphs = "", (title, *paragraphs)
    body = "\n\n".join(filter(None, paragraphs))
    return ours(ctx, "remember", title=title or None, body=body, **fields)


def save_in(ctx: Context, project: str, title: str, body: str, **fields: Any) -> str:
    """In the project of that name, which is made if there is none, as those tools do."""
    try:
        there = lookup.project(ctx, project)
    except NotFound:
        if projects.named(ctx.db, name := identity.clean_name(project)):
            raise Denied(f"{name} is isolated; save from its own folder") from None
        there = Context(ctx.databases, ctx.actor, None, name, ctx.loader)
    if there is ctx:
        return save(ctx, title, body, **fields)
    if ctx.project.isolated:
        raise Denied(f"{ctx.project.name} is isolated and writes to no other project; name none")
    reply = save(there, title, body, **fields)
    names = (render.inline(one.project.name) for one in (there, ctx))
    return "{}\nNote: it is in the project {}, and this session is in {}.".format(reply, *names)


def cited(ctx: Context, id: object) -> str:
    """People's notes and CLAUDE.md files still hold the ids of the tool that they came from."""
    try:
        return lookup.resolve(ctx, str(id)).id
    except NotFound:
        found = memories.imported_as(ctx.db, ctx.everywhere(), storable(str(id)))
        found = [one for one in found if one.project in ctx.scope] or found
        if len(found) > 1:
            citations = " or ".join(one.citation for one in found)
            raise NotFound(f"{cut(str(id), 60)} fits several memories; use {citations}") from None
        if not found:
            raise
        return found[0].id
