"""The tools on the official SDK, for any transport."""

from collections.abc import Callable, Sequence
from typing import Any

import anyio.to_thread
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from afterword import __version__
from afterword.errors import AfterwordError
from afterword.hooks.wiring import SERVER
from afterword.machine import faults
from afterword.mcp.tool import Answer, Tool

Request = ServerRequestContext[Any]
# Runs in a worker thread, and returns None for a tool that it does not know.
Respond = Callable[[Request, str, dict[str, Any]], Answer | None]


def build(tools: Sequence[Tool], instructions: str, respond: Respond) -> Server[Any]:
    listing = types.ListToolsResult(tools=[_described(tool) for tool in tools])
    unknown = Answer(f"no such tool; there are {', '.join(tool.name for tool in tools)}", True)

    def answer(request: Request, params: types.CallToolRequestParams) -> Answer:
        try:
            return respond(request, params.name, params.arguments or {}) or unknown
        except (AfterwordError, OSError) as error:
            return Answer(faults.describe(error), is_error=True)

    async def list_tools(_: Request, __: object) -> types.ListToolsResult:
        return listing

    async def call_tool(request: Request, params: types.CallToolRequestParams) -> Any:
        # In a thread: a handler that blocked the event loop would time out every later hook.
        text, failed = await anyio.to_thread.run_sync(
            answer, request, params, abandon_on_cancel=True
        )
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    return Server(
        SERVER,
        version=__version__,
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _described(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.schema,
        annotations=types.ToolAnnotations(read_only_hint=True) if tool.read_only else None,
        _meta={"anthropic/alwaysLoad": True} if tool.always_load else None,
    )
