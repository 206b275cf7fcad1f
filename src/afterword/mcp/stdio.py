"""`afterword mcp`. It ends when its stdin closes."""

import os
import sys
import threading
from typing import NoReturn

import anyio
from mcp.server.stdio import stdio_server

from afterword.mcp import catalogue, server
from afterword.mcp.resident import Resident


def serve(project: str | None) -> NoReturn:
    resident = Resident(catalogue.TOOLS, project)
    app = server.build(catalogue.TOOLS, catalogue.INSTRUCTIONS, resident.respond)

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            threading.Thread(target=resident.do_chores, daemon=True).start()
            await app.run(incoming, outgoing, app.create_initialization_options())

    anyio.run(run)
    sys.stdout.flush()
    os._exit(0)  # without waiting for a thread that is loading the model or waiting for a lock
