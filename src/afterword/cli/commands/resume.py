import click

from afterword.cli import output
from afterword.context import Context, privacy


@click.command()
@click.pass_obj
def command(ctx: Context) -> None:
    """End a pause. What happened during it is never captured."""
    output.text("Resumed." if privacy.resume(ctx) else "Afterword was not paused.")
