"""Asking git, for the few things that its files do not say plainly."""

import os


def git(root: str, *arguments: str, timeout: float = 3) -> str | None:
    """Git's output, or None if it failed, hung or is not installed."""
    import subprocess

    # No optional locks: a look from a hook must never make the person's own git command fail.
    environment = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_WORK_TREE")}
    options = ("--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false")
    try:
        done = subprocess.run(
            ["git", "-C", root, *options, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
            env=environment,
            check=True,
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return done.stdout.decode("utf-8", "replace")
