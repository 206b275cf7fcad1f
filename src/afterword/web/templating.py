"""Templates. Whatever they print is escaped, and cleared of control codes, unless it is Markup."""

from typing import Any

import jinja2
from markupsafe import Markup
from starlette.responses import HTMLResponse

from afterword import __version__
from afterword.memory import model, text, times
from afterword.web import markdown

_OCCASIONS = {
    "rules": "The rules",
    "brief": "The brief",
    "news": "News since the brief",
    "prompt": "A prompt whose text was not kept",
    "file": "Notes on a file that it opened",
    "error": "After a command failed",
    "claim": "A warning of another agent's work",
}


def render(template: str, base: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    """`base` is the path that the pages, and with them `/static`, are mounted at."""
    page = _environment.get_template(template).render(base=base, **values)
    return HTMLResponse(page, status)


def sentence(message: str) -> Markup:
    """One of our own messages, as a sentence whose `commands` are set as code."""
    message = text.printable(message)
    if message.partition(" ")[0].rstrip(",:;").isalpha():  # not a citation or a path
        message = message[0].upper() + message[1:]
    parts = (message.rstrip(".") + ".").split("`")
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(part) if n % 2 else part for n, part in enumerate(parts))


def _tame(value: object) -> object:
    if value is None:
        return ""
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return text.printable(str(value)) if is_text else value


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("afterword.web"),
    autoescape=True,
    finalize=_tame,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals.update(version=__version__, model=model, now=times.now)
_environment.filters.update(
    age=times.age,
    count=text.count,
    cut=text.cut,
    figure="{:,}".format,
    iso=times.iso,
    markdown=markdown.render,
    occasion=lambda event: _OCCASIONS.get(event, event.replace("_", " ").capitalize()),
    plain=markdown.plain,
    sentence=sentence,
    span=times.span,
    words=lambda name: name.replace("_", " "),
    zip=zip,
)
