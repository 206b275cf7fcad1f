import click

from afterword.cli import options, output
from afterword.context import Context
from afterword.coordination import presence
from afterword.recall import advice
from afterword.writing.draft import Draft
from afterword.writing.save import save


@click.command()
@click.argument("title")
@click.argument("body", required=False)
@options.as_json
@click.pass_obj
@options.fields
def command(ctx: Context, title: str, body: str | None, draft: Draft, as_json: bool) -> None:
    """Save a memory. A BODY of - is read from stdin."""
    memory, outcome = save(ctx, draft._replace(title=title, body=options.text_or_stdin(body)))
    presence.note_save(ctx)
    ctx.catch_up_on_vectors()
    told = advice.after_saving(ctx, memory, outcome)
    if as_json:
        similar = [one.memory.citation for one in told.similar]
        output.data(
            output.record(ctx, memory, outcome=outcome, similar=similar, warnings=told.warnings)
        )
    else:
        output.text(f"{advice.OUTCOMES[outcome]} {memory.citation}")
    output.warn(*told.warnings)
    for other, verdict, _ in told.similar:
        output.note(
            f"{other.citation} {verdict}: {other.title}\n  To replace it: "
            f"afterword link {memory.citation} {other.citation} --as supersedes"
        )
