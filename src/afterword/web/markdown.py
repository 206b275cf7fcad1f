"""Stored Markdown as HTML that can run nothing, load nothing and link only to the web."""

import re
from collections.abc import Callable, Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from afterword.memory.text import cut, one_line, printable

_CITATION = re.compile(r"\br[0-4]-[0-9a-f]{12}\b")
_SYNTAX = re.compile(r"(?m)^ {0,3}(?:#{1,6} |>|```\w*|[-| :]{3,}$)|\*\*|`")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return re.match(r"(?i)https?://|mailto:", url) is not None


# An image would be fetched, and a reference definition is text that the model reads and the
# person does not see. Both stay as they were typed.
_parser = _Parser("js-default", {"breaks": True}).disable(["image", "reference"])


def render(source: str, address: Callable[[str], str]) -> Markup:
    """`address` gives the page of a memory, from the path that a citation in the text leads to."""
    tokens = _parser.parse(printable(source))
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):  # always below the page's own
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        if alignment := token.attrs.pop("style", None):  # the content policy allows no style
            token.attrs["class"] = str(alignment).removeprefix("text-align:")
        if token.children:
            token.children = list(_linked(token.children, address))
    return Markup(_parser.renderer.render(tokens, _parser.options, {}))


def plain(source: str, length: int = 240) -> str:
    """The start of a text on one line, without the commonest marks."""
    start = printable(source[: length * 2]).lstrip()
    if (end := start.find("\n\n", 60)) > 0:  # what follows is often a table or code
        start = start[:end]
    return cut(one_line(_SYNTAX.sub("", start)), length)


def _linked(inline: list[Token], address: Callable[[str], str]) -> Iterator[Token]:
    def cite(match: re.Match[str]) -> str:
        return f'<a class="cite" href="{escape(address(f"/memories/{match[0]}"))}">{match[0]}</a>'

    in_link = False
    for token in inline:
        if token.type in ("link_open", "link_close") and (in_link := token.nesting > 0):
            token.attrs["rel"] = "noopener noreferrer nofollow"
        if token.type == "text" and not in_link:
            token.type, token.content = "html_inline", _CITATION.sub(cite, escape(token.content))
        yield token
