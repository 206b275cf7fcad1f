import click

from afterword.cli import options, output
from afterword.context import Context, lookup
from afterword.memory.model import RELATED
from afterword.writing import revise


@click.command()
@click.argument("source")
@click.argument("target")
@click.option("--as", "relation", metavar="RELATION", help="Such as depends_on or supersedes.")
@click.option("--remove", is_flag=True, help="Remove the link instead.")
@options.as_json
@click.pass_obj
def command(
    ctx: Context, source: str, target: str, relation: str | None, remove: bool, as_json: bool
) -> None:
    """Link one memory to another."""
    if remove:
        memory = revise.unlink(ctx, source, target, relation)
    else:
        memory = revise.link(ctx, source, target, relation or RELATED)
    if as_json:
        output.data(output.record(ctx, memory))
    else:
        other = lookup.resolve(ctx, target).citation
        output.text(f"{'Unlinked' if remove else 'Linked'} {memory.citation} → {other}")
