import sys

import click

from afterword.cli import output
from afterword.context import Context
from afterword.machine.files import decode


@click.command()
@click.argument("url")
@click.option("--force", is_flag=True, help="Allow plain HTTP to another machine.")
@click.pass_obj
def command(ctx: Context, url: str, force: bool) -> None:
    """Log in to a team server, with a token from stdin or a prompt."""
    from afterword.sync import choices, remote

    ctx.actor.require_operator("log in to a server")
    url = remote.clean_url(url, allow_http=force)
    if output.can_ask():
        token = click.prompt("Token", hide_input=True, err=True)
    else:
        token = decode(sys.stdin.buffer.read(1024)) if sys.stdin else ""
    member = choices.log_in(ctx, url, token)
    output.text(f"Logged in to {url} as {member.name} ({member.access} of {member.tenant}).")
    if member.access == "reader":
        output.note("`afterword sync --enable` receives a project. What you save stays here.")
    else:
        output.note("`afterword sync --enable` shares a project.")
