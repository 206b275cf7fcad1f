import click

from afterword.cli import output
from afterword.context import Context


@click.command()
@click.pass_obj
def command(ctx: Context) -> None:
    """Delete this machine's token. Memories stay."""
    from afterword.sync import choices

    output.text("Logged out." if choices.log_out(ctx) else "Not logged in.")
