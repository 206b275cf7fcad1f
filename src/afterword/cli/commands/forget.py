import click

from afterword.cli import options, output
from afterword.context import Context, lookup
from afterword.writing import trash


@click.command()
@click.argument("citations", nargs=-1, required=True, metavar="CITATION...")
@click.option("--reason", help="Kept in the memory's history.")
@click.option("--purge", is_flag=True, help="Destroy the text and its history for good.")
@options.yes
@options.as_json
@click.pass_obj
def command(
    ctx: Context,
    citations: tuple[str, ...],
    reason: str | None,
    purge: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Move memories to the trash."""
    doomed = [lookup.resolve(ctx, citation) for citation in citations]
    if purge:
        trash.purge(ctx, doomed)
    else:
        doomed = [trash.forget(ctx, one.id, reason) for one in doomed]
    if as_json:
        return output.items([output.record(ctx, one) for one in doomed])
    for one in doomed:
        output.text(f"Forgot {one.citation}")
    return None
