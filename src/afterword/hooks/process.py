"""`afterword hook EVENT` and `afterword statusline`. Both always exit 0: an exit of 2 blocks."""

import itertools
import json
import os
import sys
from typing import Any, NoReturn

from afterword.errors import Invalid
from afterword.machine import faults, processes
from afterword.machine.files import decode


def main(arguments: list[str]) -> NoReturn:
    with faults.contained(" ".join(arguments[:2])):
        if output := _run(*arguments):
            sys.stdout.buffer.write(output.encode("utf-8", "replace") + b"\n")
            sys.stdout.buffer.flush()
    os._exit(0)  # tearing down the interpreter would cost as much as the work did


def _run(command: str, *arguments: str) -> str:
    from afterword.context import LocalDatabases
    from afterword.hooks import dispatch, event

    payload, project = _payload(), os.environ.get("AFTERWORD_PROJECT")
    databases = LocalDatabases(dispatch.PATIENCE)
    try:
        # Unknown options are passed over: a newer release may have written the entry.
        options = dict(itertools.pairwise(arguments))
        parsed = event.from_payload(payload, "".join(arguments[:1]), options.get("--part", ""))
        return dispatch.answer(parsed, databases, project, processes.client_pid())
    finally:
        databases.close()


def _payload() -> Any:
    if sys.stdin is None or sys.stdin.isatty():
        print("afterword: this command takes the client's JSON on stdin", file=sys.stderr)
        os._exit(0)
    try:
        return json.loads(decode(sys.stdin.buffer.read()))
    except (ValueError, RecursionError):
        raise Invalid("the input was not JSON") from None
