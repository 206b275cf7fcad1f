"""How a project is known to another store, where its id and its folders mean nothing."""

from typing import Any

from afterword.context.identity import clean_name
from afterword.errors import Invalid
from afterword.memory.checks import scrub
from afterword.memory.model import Project
from afterword.memory.records import Json
from afterword.store import projects
from afterword.store.database import Database

_TRAITS = ("remote", "root")  # its git remotes, and its first commits


def card(db: Database, project: Project) -> Json:
    traits = {f"{kind}s": sorted(_traits(db, project, kind))[:20] for kind in _TRAITS}
    return {"name": project.name, **traits}


def find(db: Database, given: Any) -> Project | None:
    """By a remote; failing that by name, unless git shows the two to be unrelated."""
    name, theirs = _parse(given)
    for remote in theirs["remote"]:
        for project in projects.known_as(db, f"remote:{remote}"):
            return project
    namesakes = [*projects.known_as(db, f"called:{name.lower()}"), projects.named(db, name)]
    return next((one for one in namesakes if one and _may_be(db, one, theirs)), None)


def meet(db: Database, given: Any) -> Project:
    """The project that a card means, made if need be. Call inside a transaction."""
    name, theirs = _parse(given)
    project = find(db, given)
    if project and projects.aliases(db, project.id) - _portable(db, project):
        return project  # it has a checkout here, which no peer may lead elsewhere
    project = project or projects.create(db, name)
    aliases = [f"{kind}:{value}" for kind in _TRAITS for value in theirs[kind]]
    if project.name.lower() != name.lower() and not theirs["remote"]:
        aliases.append(f"called:{name.lower()}")
    projects.add_aliases(db, project.id, [one for one in aliases if _is_free(db, one)])
    return project


def _may_be(db: Database, project: Project, theirs: dict[str, list[str]]) -> bool:
    for kind in _TRAITS:
        if theirs[kind] and (ours := _traits(db, project, kind)):
            return not ours.isdisjoint(theirs[kind])
    return True


def _is_free(db: Database, alias: str) -> bool:
    return not (alias.startswith("remote:") and projects.known_as(db, alias))


def _portable(db: Database, project: Project) -> set[str]:
    kinds = (*_TRAITS, "called")
    return {one for one in projects.aliases(db, project.id) if one.partition(":")[0] in kinds}


def _traits(db: Database, project: Project, kind: str) -> set[str]:
    known = (alias.partition(":") for alias in projects.aliases(db, project.id))
    return {value for prefix, _, value in known if prefix == kind}


def _parse(given: Any) -> tuple[str, dict[str, list[str]]]:
    if not isinstance(given, dict) or not isinstance(given.get("name"), str):
        raise Invalid("a project is an object with a name, and optionally remotes and roots")
    traits = {kind: given.get(f"{kind}s") or [] for kind in _TRAITS}
    for kind, values in traits.items():
        texts = isinstance(values, list) and all(isinstance(one, str) for one in values)
        if not texts or len(values) > 20 or any(len(one) > 500 for one in values):
            raise Invalid(f"a project's {kind}s are at most 20 texts of up to 500 characters")
    cleaned = {kind: [scrub(one) for one in values] for kind, values in traits.items()}
    return clean_name(scrub(given["name"])), cleaned
