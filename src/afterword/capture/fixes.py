"""Learning what got a failing command to work, when that is worth knowing."""

import difflib
import re

from afterword.capture import traces
from afterword.context import Context, lookup
from afterword.memory.checks import scrub
from afterword.memory.model import Memory, derived_id
from afterword.memory.text import cut, one_line
from afterword.store import failures, memories
from afterword.store.failures import Failure
from afterword.writing.draft import Draft
from afterword.writing.spool import keep

_ONLY_LOOKS = (
    r"(?:ls|cat|head|tail|less|grep|rg|find|fd|which|type|echo|printf|pwd|cd|stat|file|wc|tree|du"
    r"|df|ps|env|printenv|sleep|test|\[|diff|true|sed -n|awk|jq|sort|afterword"
    r"|git (?:status|log|diff|show|blame|grep)|(?:pip3?|npm) (?:list|ls|show))(?:\s|$)"
    r"|.* --(?:help|version)$"
)
_CHECKS = (
    r"\b(?:pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|ruff|mypy|pyright|flake8"
    r"|eslint|tsc|clippy|tests?|lint|check|test_\w+)\b"
)
_OWN_MISTAKE = (
    r"(?i)assert|\bexpected\b|not ok |--- FAIL|\.\.\. FAILED|SyntaxError|IndentationError|NameError"
    r"|ReferenceError|error\[E\d+\]|error TS\d+|<path>: error:"
)
_CONFIGURATION = (
    r"(?i)\.(?:toml|ya?ml|json|ini|cfg|conf|lock|txt|xml)\b|conf|\.env|rc\b|file\b|setup"
)
_HIDES_FAILURE = r"\|\||\|\s*\w|;\s*(?:true|echo|exit)"


def known(ctx: Context, fingerprint: str) -> Memory | None:
    for memory in memories.named(ctx.db, ctx.project.id, _name(fingerprint)):
        if (latest := lookup.latest_successor(ctx, memory) or memory).state == "active":
            return latest
    return None


def on_success(ctx: Context, command: str, unresolved: list[Failure]) -> None:
    command = cut(one_line(scrub(command[:4000])), 500)
    for failure in unresolved:
        if _is_same_attempt(failure.command, command):
            failures.resolve(ctx.activity, failure)
            files = traces.describe(ctx, (), failure.at)
            if _is_worth_keeping(failure, command, files):
                keep(ctx, _fix(ctx, failure, command, files))
        elif not _only_looks(command):
            steps = [*failure.steps.splitlines(), cut(command, 200)]
            failures.set_steps(ctx.activity, failure, "\n".join(steps[-8:]))


def _only_looks(command: str) -> bool:
    writes = re.search(r"(?<![\d&])>\s*(?!/dev/null)", command)
    parts = re.split(r"\s*(?:&&|\|\|?|;)\s*", command)
    return not writes and all(re.match(_ONLY_LOOKS, part) for part in parts if part)


def _is_same_attempt(failed: str, succeeded: str) -> bool:
    """The command again, with something put before or after it, or with a small correction."""
    if failed == succeeded:
        return True
    if _only_looks(succeeded) or _hides_failure(succeeded) > _hides_failure(failed):
        return False
    before, after = (re.sub(r"^cd \S+ && ", "", one).split() for one in (failed, succeeded))
    remaining = iter(after)
    if after[0] not in ("chmod", "touch", "mkdir", "rm") and all(w in remaining for w in before):
        return "install" in before or "install" not in after or "&&" in after
    if before[0] == after[0] and before[1:2] != after[1:2] and len(before) > 1 < len(after):
        return _likeness(before[1], after[1]) >= 0.6  # `git push` is not `git pull` corrected
    return _likeness(" ".join(before), " ".join(after)) >= 0.75


def _is_worth_keeping(failure: Failure, command: str, files: list[str]) -> bool:
    """Red to green by editing the code is the work itself, and git records it."""
    if _only_looks(failure.command) or re.search(_OWN_MISTAKE, failure.signature):
        return False
    if failure.steps or command != failure.command:
        return True
    if re.search(_CHECKS, command):
        return any(re.search(_CONFIGURATION, file.partition(" (")[0]) for file in files)
    return bool(files)  # with nothing in between, it was merely flaky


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


def _hides_failure(command: str) -> bool:
    return re.search(_HIDES_FAILURE, command) is not None


def _likeness(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one, other, autojunk=False).ratio()
