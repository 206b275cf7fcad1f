import click

from afterword.cli import output
from afterword.context import Context


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Instead of a free one.")
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@click.pass_obj
def command(ctx: Context, port: int, no_browser: bool) -> None:
    """See and correct memories in the browser."""
    from afterword.web import local

    def announce(link: str) -> None:
        output.text(link)
        output.note("Whoever has this link on this machine can change your rules. Ctrl-C stops it.")

    local.serve(ctx, port, announce, browse=not no_browser)
