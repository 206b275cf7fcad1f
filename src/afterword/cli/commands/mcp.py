import click

from afterword.context import Context


@click.command()
@click.pass_obj
def command(ctx: Context) -> None:
    """Serve the MCP tools and resident hooks over stdio."""
    from afterword.mcp import stdio

    stdio.serve(ctx.project_name)
