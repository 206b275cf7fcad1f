"""All that a program can be written against, one fact a line."""

import json

import click

from afterword import cli
from afterword.hooks.event import Event
from afterword.hooks.wiring import WIRES
from afterword.machine import settings
from afterword.mcp import dialects, prompts
from afterword.team import api

PRINTING_JSON = (
    *("add Title", "edit retry --confirm", "show retry", "history retry", "list --state all"),
    *("search gateway", "tags", "brief", "why --session s1", "verify", "agents", "projects"),
    *("review", "status", "config", "config brief.tokens", "checkpoint Task", "backfill"),
    *("forget retry", "unforget retry", "import ../kept/export.jsonl --dry-run", "backup"),
    *("backup list", "doctor", "token create laptop", "token list", "sync --folder ../kept/folder"),
)


def commands(command=cli.afterword, path="afterword"):
    """Each command, with the words that run it."""
    yield path, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def facts(world):
    """`world` holds a thawed store, so that every listing has something in it."""
    for path, command in commands():
        yield f"command {path}"
        arguments = [one for one in command.params if isinstance(one, click.Argument)]
        yield from (f"command {path}: argument {at + 1}" for at in range(len(arguments)))
        for option in (one for one in command.params if isinstance(one, click.Option)):
            values = [""] if option.is_flag else getattr(option.type, "choices", ["VALUE"])
            names = option.opts + option.secondary_opts
            yield from (f"command {path}: {n} {v}".strip() for n in names for v in values)
    ours = dialects.tools(None)
    for dialect in (None, *dialects.NAMES):
        known = {(one.name, one.run) for one in ours if dialect}
        for tool in dialects.tools(dialect):
            if (tool.name, tool.run) not in known:
                yield from _tool(f"tool {dialect or 'afterword'} {tool.name}", tool)
    for prompt in prompts.PROMPTS:
        yield from _tool(f"prompt {prompt.name}", prompt)
    for key in settings.HELP:
        yield f"setting {key}: {type(settings.Settings().get(key)).__name__}"
        yield from (f"setting {key}: {choice}" for choice in settings.CHOICES.get(key, ()))
    yield from (f"hook {wire.command} {wire.event}" for wire in WIRES)
    yield from (f"hook field {field}" for field in Event._fields)
    yield from (f"route {how} {path}" for path, methods in api._TABLE.items() for how in methods)
    for line in PRINTING_JSON:
        printed = world.run(*line.split(), "--json", code=None).stdout
        yield from _fields(f"json {line}: ", json.loads(printed))
    for line in world.run("export").stdout.splitlines():
        yield from _fields("json export: ", json.loads(line))


def _tool(name, tool):
    yield f"{name} requires [{', '.join(sorted(tool.required))}]"
    for argument, schema in tool.parameters.items():
        for key, value in schema.items():
            values = value if key == "enum" else [] if key == "description" else [value]
            yield from (f"{name}: {argument} {key} {json.dumps(one)}" for one in values)


def _fields(path, value):
    if isinstance(value, list):
        yield f"{path} list"
        yield from (fact for item in value for fact in _fields(f"{path}[]", item))
    elif isinstance(value, dict):
        yield f"{path} object"
        if not path.endswith((".attributes", ".snapshot", ".causes[]")):
            yield from (fact for key in value for fact in _fields(f"{path}.{key}", value[key]))
    elif value is None:
        yield f"{path} null"
    else:
        yield f"{path} {({str: 'string', bool: 'boolean'}).get(type(value), 'number')}"
