"""One module for each format, whose `read(ctx, path)` yields entries and changes nothing."""

import contextlib
import importlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator

from afterword.context import Context
from afterword.errors import Invalid, NotFound
from afterword.exchange.entry import Entries

MODULES = {"jsonl": "jsonl"}


@contextlib.contextmanager
def opened(ctx: Context, source: str | None, format: str | None) -> Iterator[tuple[str, Entries]]:
    """The source's format and its entries. `-` is standard input."""
    with contextlib.ExitStack() as stack:
        if source is None:
            raise Invalid("name the file or folder to import")
        if source == "-":
            source = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "stdin")
            with open(source, "wb") as copy:
                shutil.copyfileobj(sys.stdin.buffer, copy)
        if not os.path.exists(path := os.path.abspath(os.path.expanduser(source))):
            raise NotFound(f"there is no file or folder {source}; check the path")
        format = format or "jsonl"
        yield format, importlib.import_module(f"{__name__}.{MODULES[format]}").read(ctx, path)
