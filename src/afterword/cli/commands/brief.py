import click

from afterword.cli import options, output
from afterword.context import Context
from afterword.memory.text import tokens
from afterword.recall import brief, render, rules


@click.command()
@options.as_json
@click.pass_obj
def command(ctx: Context, as_json: bool) -> None:
    """Print what a new session would be given."""
    page = render.Page(length=40_000, budget=ctx.settings.brief_tokens)
    brief.fill(ctx, [page])
    pages = [rules.load(ctx).page, page]
    text = "\n".join(filter(None, map(str, pages)))
    if as_json:
        items = [output.record(ctx, memory) for page in pages for memory in page.memories]
        output.data(
            {"text": text, "tokens": tokens(text), "items": items, "next": None, "warnings": []}
        )
    elif text:
        output.text(text)
    else:
        output.note("Nothing yet. `afterword add` saves a memory.")
