import click

from afterword.cli import options, output
from afterword.context import Context, lookup
from afterword.memory.model import Memory
from afterword.memory.text import count
from afterword.upkeep import backup
from afterword.writing import trash


@click.command()
@click.argument("citations", nargs=-1, required=True, metavar="CITATION...")
@click.option("--reason", help="Kept in the memory's history.")
@click.option("--purge", is_flag=True, help="Destroy the text and its history for good.")
@click.option("--repeats", is_flag=True, help="Also the session records that repeat it.")
@options.yes
@options.as_json
@click.pass_obj
def command(
    ctx: Context,
    citations: tuple[str, ...],
    reason: str | None,
    purge: bool,
    repeats: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Move memories to the trash, or destroy them."""
    from afterword.capture import echoes

    if purge:
        ctx.actor.require_operator("purge a memory")
    doomed = [lookup.resolve(ctx, citation) for citation in citations]
    records, files = echoes.of(ctx, doomed)
    for one in records:
        output.note(f"Repeated in {one.citation} ({one.kind}): {one.title}")
    if records and (repeats or (not yes and output.confirm("Forget those too?"))):
        doomed, records = doomed + records, []
    if purge and output.can_ask() and not yes:
        click.confirm(f"Destroy {count(len(doomed), 'memory')} for good?", abort=True, err=True)
    warnings = _purge(ctx, doomed) if purge else []
    forgotten = [] if purge else trash.forget_all(ctx, doomed, reason)
    warnings += [f"Claude Code's own {file} says it too; edit that yourself" for file in files]
    if records:
        cited = " ".join(one.citation for one in records)
        warnings.append(f"to forget the repeats: afterword forget {'--purge ' * purge}{cited}")
    if as_json:
        gone = [{"id": one.id, "citation": one.citation, "state": "purged"} for one in doomed]
        output.items([output.record(ctx, one) for one in forgotten] or gone, warnings=warnings)
        return
    for one in doomed:
        output.text(f"{'Purged' if purge else 'Forgot'} {one.citation}")
    output.warn(*warnings)


def _purge(ctx: Context, doomed: list[Memory]) -> list[str]:
    held = "another process is reading the store, so its log holds the text until that one ends"
    warnings = [] if trash.purge(ctx, doomed) else [held]
    return warnings + backup.leftovers(ctx, [one.id for one in doomed])
