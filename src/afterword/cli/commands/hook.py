import click

from afterword.hooks import process


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("event", nargs=-1)
def command(event: tuple[str, ...]) -> None:
    """Handle a hook's JSON from stdin. Always exits 0.

    EVENT is session-start, user-prompt-submit, pre-tool-use, post-tool-use,
    post-tool-use-failure, subagent-start, stop, pre-compact, post-compact or session-end.
    """
    process.main(["hook", *event])
