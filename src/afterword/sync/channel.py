"""What a round of sync needs from a peer."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from afterword.errors import AfterwordError
from afterword.memory.records import Json

Position = Mapping[str, Any]

PAGE = 200  # revisions; also bounds how long one page holds the write lock
PAGE_BYTES = 2**21  # a page ends with the revision that passes this


class Unreachable(AfterwordError):
    """The peer cannot be used just now. Work goes on, and is caught up later."""


class Rewound(AfterwordError):
    """The peer no longer has all that it had, as after a restore from a backup."""


class Parcel(NamedTuple):
    project: str  # its id in this store
    record: Json


class Page(NamedTuple):
    parcels: Sequence[Parcel]
    position: Position
    more: bool = False
    warnings: Sequence[str] = ()


class Channel(Protocol):
    @property
    def takes_rules(self) -> bool: ...

    @property
    def takes_writes(self) -> bool: ...

    def push(self, position: Position, parcels: Sequence[Parcel]) -> Page:
        """Once this returns, the peer has them durably, but for those that it warns of."""

    def pull(self, position: Position) -> Page: ...

    def erase(self, memories: Sequence[str]) -> None:
        """Remove the text of purged memories from wherever this machine has put it."""
