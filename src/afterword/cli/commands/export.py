import sys

import click

from afterword.cli import output
from afterword.context import Context
from afterword.memory.text import count


@click.command()
@click.option("--format", type=click.Choice(["jsonl"]), default="jsonl")
@click.option("--output", "-o", "path", metavar="PATH", help="A file; for Markdown, a folder.")
@click.option("--ring", "rings", type=click.IntRange(0, 4), multiple=True, help="Only this ring.")
@click.pass_obj
def command(ctx: Context, format: str, path: str | None, rings: tuple[int, ...]) -> None:
    """Write out the memories of all projects, or of --project."""
    from afterword.exchange import exporting

    extent = exporting.extent(ctx, rings)
    output.warn(*extent.warnings)
    if path in (None, "-"):
        sys.stdout.writelines(f"{line}\n" for line in exporting.lines(ctx, extent))
    elif path:
        output.note(f"Wrote {count(exporting.to_file(ctx, extent, path), 'memory')} to {path}.")
