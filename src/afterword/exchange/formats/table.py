"""CSV and its kin, as spreadsheets save them: any separator, perhaps a title above the header."""

import contextlib
import csv
import itertools
from collections.abc import Sequence

from afterword.context import Context
from afterword.errors import Invalid
from afterword.exchange import fields, reading
from afterword.exchange.entry import Entries, Entry, Omitted
from afterword.exchange.formats import jsonl

_SEPARATORS = ",;\t|"
_LINES_BEFORE_HEADER = 30


def read(ctx: Context, path: str) -> Entries:
    csv.field_size_limit(32 << 20)  # so that the write path is the one to name its limit
    with reading.open_text(path) as file:
        opening = list(itertools.islice(file, _LINES_BEFORE_HEADER))
        if not "".join(opening).strip():
            return
        if not (found := find_header(opening)):
            raise Invalid(f"{path} has no header with a title or a body column; add or rename one")
        above, separator, header = found
        lines = itertools.chain(opening[above + 1 :], file)
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        while True:
            first = above + rows.line_num + 2
            try:
                if (row := next(rows, None)) is None:
                    return
            except csv.Error:
                last = above + rows.line_num + 1
                where = f"line {first}" if first == last else f"lines {first}-{last}"
                yield Omitted(where, "refused", 'a quote is not closed; inside a cell, write it ""')
                continue
            cells = [cell.strip() for cell in row]
            if any(cells) and cells != header and cells != ["```"]:
                yield _entry(f"line {first}", header, cells, path)


def find_header(lines: Sequence[str]) -> tuple[int, str, list[str]] | None:
    """The line, separator and names of the row that names the most fields."""
    best, most = None, 0
    for (number, line), separator in itertools.product(enumerate(lines), _SEPARATORS):
        with contextlib.suppress(csv.Error):
            row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [name.strip() for name in row]
            known = fields.named(dict.fromkeys(names, "?")).keys() - {"extras"}
            if known & {"title", "body", "name"} and len(known) > most:
                best, most = (number, separator, names), len(known)
    return best


def _entry(where: str, header: list[str], cells: list[str], path: str) -> Entry | Omitted:
    if any(cells[len(header) :]):
        return Omitted(where, "refused", "more cells than the header has; quote text with commas")
    record: dict[str, str] = {}
    for number, (name, cell) in enumerate(itertools.zip_longest(header, cells[: len(header)]), 1):
        name = fields.spelling(name)
        record[name if name and name not in record else f"{name or 'column'}_{number}"] = cell or ""
    if "name" in record and "title" not in fields.named(record):
        record["title"] = record.pop("name")  # what many tables call their first column
    return jsonl.entry(where, record, path)
