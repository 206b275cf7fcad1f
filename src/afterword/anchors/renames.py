"""What git knows of files that were renamed."""

import functools
import time
from collections.abc import Sequence

from afterword.machine.checkout import Checkout
from afterword.machine.git import git

_DIFF = ("diff", "--name-status", "-z", "-M", "--no-ext-diff")
_LOG = ("log", "--name-status", "-z", "-M", "--diff-filter=R", "--format=", "--reverse", "-n200")


def since(checkout: Checkout, commit: str | None) -> tuple[dict[str, str], list[str]]:
    """Renames since `commit`, and every other file that code could have moved into."""
    return _since(checkout, commit, int(time.monotonic() // 2))


def follow(checkout: Checkout, paths: Sequence[str]) -> dict[str, str]:
    """The present name of each of these paths that was renamed."""
    renames = _parse(_recent(checkout))[0]
    return {path: renames[path] for path in paths if path in renames}


@functools.lru_cache(maxsize=64)
def _since(
    checkout: Checkout, commit: str | None, _moment: int
) -> tuple[dict[str, str], list[str]]:
    listing = git(checkout.root, *_DIFF, commit or "HEAD", "--")
    # None: the commit was rebased away, or never reached this clone.
    renames, touched = _parse(_recent(checkout) if listing is None else listing)
    untracked = git(checkout.root, "ls-files", "-z", "--others", "--exclude-standard") or ""
    return renames, [path for path in touched + untracked.split("\0") if path]


def _recent(checkout: Checkout) -> str:
    committed = git(checkout.root, *_LOG, "--since=1.year", timeout=1.5)
    return (committed or "") + (git(checkout.root, *_DIFF, "HEAD", timeout=1.5) or "")


def _parse(listing: str) -> tuple[dict[str, str], list[str]]:
    fields, renames, touched = iter(listing.split("\0")), dict[str, str](), []
    for change in fields:
        path = next(fields, "")
        if change.strip().startswith(("R", "C")):
            old, path = path, next(fields, "")
            renames.update({first: path for first, last in renames.items() if last == old})
            renames[old] = path
        touched.append(path)
    return renames, touched
