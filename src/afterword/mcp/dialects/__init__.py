"""Other tools' names and arguments, as thin adapters over ours."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from afterword.mcp.tool import Tool

NAMES = ("kumbukum", "knowledgebase", "light", "kernle", "mnemonics")


def tools(dialect: str | None) -> "tuple[Tool, ...]":
    """Theirs, then ours: replies and injected memories go on referring to `read` and `link`."""
    from afterword.mcp import catalogue  # late, since `--help` needs only the names

    if not dialect:
        return catalogue.TOOLS
    theirs: tuple[Tool, ...] = importlib.import_module(f"{__name__}.{dialect}").TOOLS
    names = {tool.name for tool in theirs}
    ours = (tool._replace(always_load=False) for tool in catalogue.TOOLS if tool.name not in names)
    return *theirs, *ours


def instructions(dialect: str | None) -> str:
    """Ours, naming the dialect's tools for searching and saving, which are always loaded."""
    from afterword.mcp import catalogue

    loaded = {tool.read_only: tool.name for tool in tools(dialect) if tool.always_load}
    worded = catalogue.INSTRUCTIONS.replace("`recall`", f"`{loaded[True]}`")
    return worded.replace("`remember`", f"`{loaded[False]}`")
