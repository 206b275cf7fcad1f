"""Learning what got a failing command to work, when that is worth knowing."""

import os
import re

from afterword.capture import commands, traces
from afterword.context import Context, lookup
from afterword.memory.checks import scrub
from afterword.memory.model import Memory, derived_id
from afterword.memory.text import cut, one_line
from afterword.store import failures, memories
from afterword.store.failures import Failure
from afterword.writing.draft import Draft
from afterword.writing.spool import keep

_CHECKS = (
    r"\b(?:pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|ruff|mypy|pyright|flake8"
    r"|eslint|tsc|clippy|tests?|lint|check|test_\w+)\b"
)
_OWN_MISTAKE = (
    r"(?i)assert|\bexpected\b|not ok |--- FAIL|\.\.\. FAILED|SyntaxError|IndentationError|NameError"
    r"|ReferenceError|error\[E\d+\]|error TS\d+|<path>: error:"
)
_SURROUNDINGS = r"(?i)not found|no module|cannot find|no such|refused|denied|not installed"
_CONFIGURATION = (
    r"(?i).*\.(?:toml|ya?ml|json|ini|cfg|conf|lock|txt|xml|mod|gradle|config\.\w+)|\..+"
    r"|[a-z]*file|(?:conftest|setup|settings)\.py"
)


def known(ctx: Context, fingerprint: str) -> Memory | None:
    for memory in memories.named(ctx.db, ctx.project.id, _name(fingerprint)):
        if (latest := lookup.latest_successor(ctx, memory) or memory).state == "active":
            return latest
    return None


def on_success(ctx: Context, command: str, unresolved: list[Failure]) -> None:
    command = cut(one_line(scrub(command[:4000])), 500)
    for failure in unresolved:
        if commands.is_same_attempt(failure.command, command, failure.signature):
            failures.resolve(ctx.activity, failure)
            files = traces.describe(ctx, (), failure.at)
            if _is_worth_keeping(failure, command, files):
                keep(ctx, _fix(ctx, failure, command, files))
        elif not commands.mends_nothing(command):
            steps = [*failure.steps.splitlines(), cut(command, 200)]
            failures.set_steps(ctx.activity, failure, "\n".join(steps[-8:]))


def _is_worth_keeping(failure: Failure, command: str, files: list[str]) -> bool:
    """Red to green by editing the code is the work itself, and git records it."""
    if commands.mends_nothing(failure.command) or re.search(_OWN_MISTAKE, failure.signature):
        return False
    helped = bool(failure.steps) or commands.differ(failure.command, command)
    if not (files and re.search(_CHECKS, command)):
        return helped or bool(files)  # with nothing in between, it was merely flaky
    names = (os.path.basename(file.partition(" (")[0]) for file in files)
    configured = any(re.fullmatch(_CONFIGURATION, name) for name in names)
    return configured or (helped and re.search(_SURROUNDINGS, failure.signature) is not None)


def _fix(ctx: Context, failure: Failure, command: str, files: list[str]) -> Draft:
    lines = [f"`{failure.command}` failed with: {failure.signature}"]
    lines += [f"Ran: `{step}`" for step in failure.steps.splitlines()]
    lines += [f"Edited: {traces.listed(files, 10)}"] if files else []
    lines.append("Then it worked." if command == failure.command else f"Then `{command}` worked.")
    dead_end = memories.get(ctx.db, derived_id("dead end", ctx.capture_key, failure.fingerprint))
    return Draft(
        title=f"Fix for: {cut(failure.signature, 200)}",
        body="\n".join(lines),
        kind="fix",
        name=_name(failure.fingerprint),
        links=[("fixes", dead_end.id)] if dead_end else (),
        id=derived_id("fix", ctx.capture_key, failure.fingerprint),
    )


def _name(fingerprint: str) -> str:
    return f"error-{fingerprint}"
