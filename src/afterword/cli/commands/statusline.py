import click

from afterword.hooks import process


@click.command()
@click.option("--beside", metavar="COMMAND", help="Your own status line, to show before ours.")
def command(beside: str | None) -> None:
    """Print the status line for the client's JSON on stdin."""
    process.main(["statusline", *(["--beside", beside] if beside else [])])
