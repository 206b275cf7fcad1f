import click

from afterword.cli import options, output
from afterword.context import Context, privacy
from afterword.errors import Invalid
from afterword.memory.text import count
from afterword.upkeep import index


@click.command()
@click.option("--all-projects", "--all", is_flag=True, help="Every project that has transcripts.")
@click.option("--dry-run", is_flag=True, help="Show what would be added.")
@options.yes
@options.as_json
@click.pass_obj
def command(ctx: Context, all_projects: bool, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Capture Claude Code's existing transcripts and memory files."""
    from afterword.capture import backfill

    privacy.require_running(ctx)
    if ctx.settings.problems:
        raise Invalid(f"nothing is captured while a setting is wrong: {ctx.settings.problems[0]}")
    found = backfill.sources(ctx, all_projects)
    with output.progress("Reading transcripts (bytes)", sum(one.size for one in found)) as advance:
        if dry_run:
            episodes, knowledge = backfill.preview(ctx, found, advance)
            learned = len(knowledge)
        else:
            added, knowledge = backfill.run(ctx, found, advance), []
            episodes = added.pop("episode", 0)
            learned = added.total() - added["checkpoint"]
    if not dry_run:
        index.embed_all(ctx, output.progress)
    rows = [{"project": name, "kind": one.kind, "title": one.title} for name, one in knowledge]
    if as_json:
        totals = {"transcripts": len(found), "episodes": episodes, "knowledge": learned}
        output.data({**totals, "dry_run": dry_run, "items": rows, "next": None, "warnings": []})
        return
    output.table(("Project", "Kind", "Would be saved"), [list(row.values()) for row in rows])
    output.text(
        f"{'Would add' if dry_run else 'Added'} {count(episodes, 'episode')} and "
        f"{count(learned, 'piece')} of knowledge from {count(len(found), 'transcript')} "
        "and the memory files."
    )
