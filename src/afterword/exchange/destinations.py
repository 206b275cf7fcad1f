"""Which project each imported record goes to."""

from collections.abc import Mapping

from afterword.context import Context
from afterword.context.identity import UNSTORED, clean_name
from afterword.errors import Denied
from afterword.exchange import fields as reading
from afterword.exchange.entry import Fields
from afterword.memory.model import USER_SCOPE, Project, random_id
from afterword.store import projects

EVERYWHERE = Project(USER_SCOPE, "")


class Destinations:
    """A project that is new gets its id at once, and is stored only with its first memory."""

    def __init__(self, ctx: Context, renamed: Mapping[str, str], dry_run: bool) -> None:
        self._ctx, self._dry_run = ctx, dry_run
        self._renamed = {old.casefold(): new for old, new in renamed.items()}
        self._found: dict[tuple[str, str], Project] = {}
        self._new: dict[str, Project] = {}
        self.unused = set(self._renamed)

    def of(self, fields: Fields) -> Project:
        is_null = fields.get("project", "") is None and reading.own_id(fields)
        if is_null or str(fields.get("scope")).strip().lower() == "user":
            return EVERYWHERE
        place = reading.text(fields, "project").strip(), reading.text(fields, "remote")
        if place not in self._found:
            self._found[place] = self._find(*place, fields.get("isolated") is True)
        project = self._found[place]
        is_hidden = project.isolated and project.id != self._ctx.project.id
        if is_hidden and self._ctx.actor.origin != "operator":
            raise Denied(f"{project.name} is isolated; import from its own folder")
        return project

    def store(self, project: Project) -> None:
        """Call inside the transaction that stores a memory of it."""
        if self._new.get(project.name.casefold()) == project and not self._dry_run:
            del self._new[project.name.casefold()]
            created = projects.create(self._ctx.db, project.name, project.id)
            projects.update(self._ctx.db, created._replace(isolated=project.isolated))

    def _find(self, name: str, remote: str, isolated: bool) -> Project:
        ctx = self._ctx
        if name.casefold() in self._renamed:
            self.unused.discard(name.casefold())
            name, remote = self._renamed[name.casefold()], ""
        if not name:
            return self._here(isolated)
        if remote and ctx.checkout and not ctx.project_name and ctx.checkout.remote() == remote:
            return self._here(isolated)
        clones = projects.known_as(ctx.db, f"remote:{remote}")
        if known := clones[0] if clones else projects.named(ctx.db, name := clean_name(name)):
            return known
        if name.casefold() == ctx.project.name.casefold():
            return self._here(isolated)
        return self._new.setdefault(name.casefold(), Project(random_id(), name, isolated))

    def _here(self, isolated: bool) -> Project:
        ctx = self._ctx
        if self._dry_run:
            return ctx.project
        is_new, project = ctx.project.id == UNSTORED, ctx.enrol()
        if is_new and isolated:
            with ctx.db.write():
                projects.update(ctx.db, project := project._replace(isolated=True))
        return project
