"""HTML as the Markdown that a person would have typed."""

import re
from html.parser import HTMLParser

_BLOCKS = ("p", "div", "ul", "ol", "table", "blockquote", "section", "article", "hr")
_OPENING = {
    **dict.fromkeys(_BLOCKS, "\n\n"),
    **{f"h{level}": f"\n\n{'#' * level} " for level in range(1, 7)},
    "br": "\n",
    "tr": "\n",
    "li": "\n- ",
    "pre": "\n\n```\n",
}
_CLOSING = {
    **dict.fromkeys((*_BLOCKS, *(f"h{level}" for level in range(1, 7))), "\n\n"),
    "td": " ",
    "th": " ",
    "pre": "\n```\n\n",
}


def from_html(html: str) -> str:
    if not re.search(r"</\w+>|<br\b|<p>", html):  # plain text, where `a < b` is no tag
        return html.strip()
    parser = _Parser()
    parser.feed(html)
    parser.close()
    lines = (line.rstrip() for line in "".join(parser.parts).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


class _Parser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts, self._inside, self._address = [""], set[str](), ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._inside.add(tag)
        if tag == "a":
            self._address = dict(attrs).get("href") or ""
        elif not (tag == "p" and "li" in self._inside):
            self._mark(tag, _OPENING, "<private>")

    def handle_endtag(self, tag: str) -> None:
        self._inside.discard(tag)
        if tag == "a" and self._address not in ("", self.parts[-1]):
            self.parts.append(f" ({self._address})")
        elif not (tag == "p" and "li" in self._inside):
            self._mark(tag, _CLOSING, "</private>")

    def handle_data(self, data: str) -> None:
        if "pre" in self._inside:
            self.parts.append(data)
        elif not self._inside & {"script", "style"}:
            text = re.sub(r"\s+", " ", data)
            if text := text.lstrip() if self.parts[-1].endswith(("\n", " ")) else text:
                self.parts.append(text)

    def _mark(self, tag: str, marks: dict[str, str], private: str) -> None:
        if tag == "private":  # left for the write path, which drops what it encloses
            self.parts.append(private)
        elif tag == "code" and "pre" not in self._inside:
            self.parts.append("`")
        elif tag in marks:
            self.parts.append(marks[tag])
