"""The tools on the official SDK, for any transport."""

from collections.abc import Callable, Sequence
from typing import Any

import anyio.to_thread
from mcp import MCPError, types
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


def build(
    tools: Sequence[Tool], instructions: str, respond: Respond, prompts: Sequence[Tool] = ()
) -> Server[Any]:
    """`respond` answers the prompts too."""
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

    async def list_prompts(_: Request, __: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[_offered(prompt) for prompt in prompts])

    async def get_prompt(request: Request, params: types.GetPromptRequestParams) -> Any:
        if params.name not in (names := [prompt.name for prompt in prompts]):
            raise MCPError(types.INVALID_PARAMS, f"no such prompt; there are {', '.join(names)}")
        call = types.CallToolRequestParams(name=params.name, arguments=params.arguments)
        result = await call_tool(request, call)
        if result.is_error:
            raise MCPError(types.INVALID_PARAMS, result.content[0].text)
        message = types.PromptMessage(role="user", content=result.content[0])
        return types.GetPromptResult(messages=[message])

    return Server(
        SERVER,
        version=__version__,
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts if prompts else None,
        on_get_prompt=get_prompt if prompts else None,
    )


def _offered(prompt: Tool) -> types.Prompt:
    arguments = [
        types.PromptArgument(name=name, description=schema.get("description"), required=False)
        for name, schema in prompt.parameters.items()
    ]
    return types.Prompt(name=prompt.name, description=prompt.description, arguments=arguments)


def _described(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.schema,
        annotations=types.ToolAnnotations(read_only_hint=True) if tool.read_only else None,
        _meta={"anthropic/alwaysLoad": True} if tool.always_load else None,
    )
