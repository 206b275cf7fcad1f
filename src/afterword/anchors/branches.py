"""Whether the branch that a memory was made on has reached this work tree."""

import functools
import time

from afterword.machine.checkout import Checkout
from afterword.machine.git import git
from afterword.memory.model import Memory

_TRUNKS = ("main", "master", "trunk", "develop")


def is_unmerged(checkout: Checkout, memory: Memory) -> bool:
    if not memory.branch or memory.branch in _TRUNKS or memory.branch == checkout.branch():
        return False
    if not (head := checkout.commit()):
        return False
    return _is_unmerged(checkout.root, head, memory.branch, memory.commit, int(time.time() // 60))


@functools.lru_cache(maxsize=256)
def _is_unmerged(root: str, head: str, branch: str, commit: str | None, _minute: int) -> bool:
    """Squashing and rebasing change hashes but keep subjects, so those count as merged too."""
    for tip in (f"refs/heads/{branch}", f"refs/remotes/origin/{branch}", commit):
        if not tip:
            continue
        missing = git(root, "log", "--format=%ct %s", "-n50", "--end-of-options", f"{head}..{tip}")
        if missing is None:
            continue
        if not missing:
            return False
        made, _, subject = missing.splitlines()[-1].partition(" ")
        same = ("log", "--format=%H", "-n1", "--fixed-strings", f"--grep={subject}")
        if git(root, *same, f"--since=@{made}", head, "--not", f"{tip}", "--"):
            return False
        # A squash under a new subject: the files that the branch changed are as it left them.
        changed = (git(root, "diff", "--name-only", "-z", f"{head}...{tip}", "--") or "").split(
            "\0"
        )
        paths = [path for path in changed if path][:200]
        return not paths or git(root, "diff", "--quiet", head, tip, "--", *paths) is None
    return False
