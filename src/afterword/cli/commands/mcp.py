import gc

import click

from afterword.context import Context
from afterword.mcp import dialects


@click.command()
@click.option(
    "--dialect",
    type=click.Choice(dialects.NAMES, case_sensitive=False),
    help="Also serve another tool's names and arguments.",
)
@click.pass_obj
def command(ctx: Context, dialect: str | None) -> None:
    """Serve the MCP tools and resident hooks over stdio."""
    # What importing the SDK makes lives for ever. Collections would only slow the handshake now,
    # and stall a hook later.
    gc.disable()
    from afterword.mcp import stdio

    gc.freeze()
    gc.enable()
    stdio.serve(ctx.project_name, dialect)
