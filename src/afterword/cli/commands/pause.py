import click

from afterword.cli import output
from afterword.context import Context, privacy
from afterword.errors import Invalid
from afterword.memory.times import parse_duration


@click.command()
@click.option("--for", "duration", metavar="TIME", help="Such as 30m, 2h or 1d.")
@click.pass_obj
def command(ctx: Context, duration: str | None) -> None:
    """Stop capture and recall. The rules and their guard stay on."""
    if (seconds := parse_duration(duration) if duration else None) == 0:
        raise Invalid("a pause lasts longer than that; give a time such as 30m")
    output.text(f"Afterword is {privacy.describe(privacy.pause(ctx, seconds))}.")
