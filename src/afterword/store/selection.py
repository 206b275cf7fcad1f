"""Which memories a listing or a search is about."""

from typing import Any, NamedTuple

from afterword.memory.model import RINGS
from afterword.store.database import marks


class Selection(NamedTuple):
    projects: tuple[str, ...]
    rings: tuple[int, ...] = RINGS
    states: tuple[str, ...] = ("active",)
    kinds: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()  # all must match
    origins: tuple[str, ...] = ()
    since: float | None = None
    session: str | None = None
    path: str | None = None  # anchored to this file
    anchored: bool = False

    @property
    def is_narrow(self) -> bool:
        """Whether it asks about more than project and ring, which are all the indexes know."""
        return self != Selection(self.projects, self.rings)

    def where(self) -> tuple[str, list[Any]]:
        """A condition on `memories m`, and its parameters."""
        clauses, parameters = [f"m.project IN {marks(self.projects)}"], list[Any](self.projects)
        for column, values in (
            ("state", self.states),
            ("ring", () if self.rings == RINGS else self.rings),
            ("kind", self.kinds),
            ("origin", self.origins),
        ):
            if values:
                clauses.append(f"m.{column} IN {marks(values)}")
                parameters += values
        for clause, value in (
            ("m.updated >= ?", self.since),
            ("m.session = ?", self.session),
            ("m.seq IN (SELECT memory FROM anchors WHERE path = ?)", self.path),
            *(("m.seq IN (SELECT memory FROM tags WHERE tag = ?)", tag) for tag in self.tags),
        ):
            if value is not None:
                clauses.append(clause)
                parameters.append(value)
        if self.anchored:
            clauses.append("m.seq IN (SELECT memory FROM anchors)")
        return " AND ".join(clauses), parameters
