import click

from afterword.cli import output
from afterword.context import Context
from afterword.errors import AfterwordError
from afterword.memory.text import count
from afterword.upkeep import index


@click.command()
@click.pass_obj
def command(ctx: Context) -> None:
    """Rebuild the search indexes and vectors from the memories."""
    try:
        index.fetch_model(ctx.settings.recall_model)
    except AfterwordError as error:
        output.warn(f"keywords only: {error}")
    output.text(f"Indexed {count(index.rebuild(ctx, output.progress), 'memory')}.")
