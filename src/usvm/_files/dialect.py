"""Detecting the delimiter, quoting and decimal mark of delimited text from its first lines."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

from usvm._files.errors import FileError
from usvm._files.layout import HEAD_COLUMNS, HEAD_ROWS, Record, filled
from usvm._files.spelling import UNIT_MARKS, word
from usvm._runtime.errors import quoted

_HEAD_CHARACTERS = 2**19
QUOTED = '"(?:[^"]|"")*"'  # a whole cell


def first_lines(text: str) -> list[str]:
    """Return the lines from which a file's format and layout are judged: fewer if they are long."""
    lines = text.split("\n", HEAD_ROWS)[:HEAD_ROWS]
    return lines[: max(8, _HEAD_CHARACTERS // max(1, *map(len, lines)))]


def delimiter_of(text: str) -> str:
    """Choose the delimiter that cuts the most lines into the same number of cells."""
    lines = list(filter(str.strip, _without_quoted(text).split("\n")))

    def agreement(delimiter: str) -> float:
        cuts = Counter(len(line.split()) - 1 if delimiter == " " else line.count(delimiter) for line in lines)
        count = max((count for number, count in cuts.items() if number), default=0)
        return count - len(lines) / 2 if delimiter == " " else count  # spaces also occur inside cells

    best, tabbed = max("\t;|, ", key=agreement), [line for line in lines if "\t" in line]
    aligned = len({len(line.split()) for line in tabbed}) == 1 < len({line.count("\t") for line in tabbed})
    return " " if best == "\t" and aligned else best


def _without_quoted(text: str) -> str:
    """Replace each quoted cell with a letter. The text is a file's start, so it may end inside a cell."""
    return re.sub(r'"[^"]*"|(?<=\n)"[^"]*\Z|(?<=[,;|\t])"[^"]*\Z', "x", text)


def without_padding(text: str, delimiter: str) -> str:
    """Remove the spaces that align columns, or that come before a quoted cell."""
    if delimiter == " " and any(padding in text for padding in ("  ", "\t", "\n ", " \n")):
        return re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
    if delimiter != " " and '"' in text and ' "' in text:
        return re.sub(rf"(?<![^{delimiter}\n]) *({QUOTED})", r"\1", text)
    return text.lstrip(" ") if delimiter == " " else text


def is_unquoted(text: str, delimiter: str) -> bool:
    """Whether the text is tab-separated with no quoting, as many programs write it.

    The sign is that every line is one full row. A line with no quotation mark may end in extra tabs.
    """
    if delimiter != "\t":
        return False
    lines = list(filter(str.strip, text.split("\n")))
    tabs = min((line.count("\t") for line in lines), default=0)
    return tabs > 0 and all((line if '"' in line else line.rstrip()).count("\t") <= tabs for line in lines)


def first_records(text: str, delimiter: str) -> list[Record]:
    """Return the records in a file's first lines. They may differ in length, as a title and a table do."""
    text, records, line = without_padding(text, delimiter), [], 1
    lines = io.StringIO(text).readlines()
    readers = [[single] for single in lines] if is_unquoted(text, delimiter) else [lines]
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    for reader in (csv.reader(some, delimiter=delimiter) for some in readers):
        start = line
        for cells in reader:
            records += [(line, cells)] if filled(cells) else []
            line = start + reader.line_num
    return records


def has_header_with(lines: list[str], name: str) -> bool:
    """Whether one of the first lines has this column name among several cells."""
    first = "\n".join(list(filter(str.strip, lines))[:5])
    rows = (cells for mark in "\t,;|" for _, cells in first_records(first, mark))
    return any(len(cells) > 1 and word(name) in map(word, cells) for cells in rows)


def is_plain_text(lines: list[str], is_csv: bool, width: int) -> bool:
    """Whether each line is one text, rather than a row of a table with `width` features."""
    marks = _delimiters(lines) if is_csv or width > 1 else "\t"
    has_quotes = is_csv and any(line.startswith('"') for line in lines)
    splits = (_are_split(lines, mark) for mark in marks)
    return not has_quotes and all(sum(split) <= 0.9 * len(split) for split in splits)


def is_one_column(lines: list[str]) -> bool:
    """Whether the lines, read as CSV, have only one cell each."""
    return not any(any(_are_split(lines, mark)) for mark in "\t,;")


def unused_delimiter(lines: list[str]) -> str | None:
    """Return the delimiter of a CSV file that holds only texts, or None if the file is a table.

    Only texts that contain the delimiter are quoted, so other possible delimiters may occur unquoted.
    """
    splits = {mark: _are_split(lines, mark) for mark in _delimiters(lines)}
    if not is_one_column(lines[:1]) or any(2 * sum(split) > len(split) for split in splits.values()):
        return None
    return next((mark for mark in ",;" if not any(splits[mark])), None)


def _delimiters(lines: list[str]) -> str:
    """Return the marks that may delimit texts. A bar is one only if the first line has it without spaces."""
    return "\t,;|" if re.search(r"\S\|\S", "".join(lines[:1])) else "\t,;"


def _are_split(lines: list[str], delimiter: str) -> list[bool]:
    """Whether each row has several cells with this delimiter. A row with a quoted cell may span lines."""
    return [len(cells) > 1 for _, cells in first_records("\n".join(lines), delimiter)]


def decimal_mark(path: Path, head: list[Record], delimiter: str, usual: str | None) -> str | None:
    """Detect the decimal mark from the unambiguous cells, such as 1,5 but not 1,500, or return `usual`."""
    votes: Counter[str] = Counter()
    doubtful = []
    for number, cells in head:
        for cell in (cell.strip(f" \t\xa0{UNIT_MARKS}") for cell in cells[:HEAD_COLUMNS]):
            found = re.fullmatch(r"[-+−]?[0-9.,' \xa0]*([.,])[0-9]+(?:[eE][-+]?[0-9]+)?", cell)
            if re.fullmatch(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}", cell):
                doubtful.append((number, cell))
            elif found and cell.count(found[1]) == 1:
                votes[found[1]] += 1
    if doubtful and not (votes or usual) and delimiter == ";":  # in such a file, 1.234 may mean 1234
        number, cell = doubtful[0]
        problem = (
            f"{quoted(cell)} may have a decimal mark or a thousands separator. Give the decimal mark with "
            "--decimal."
        )
        raise FileError(path, problem, f"line {number}")
    return max(".,", key=votes.__getitem__) if votes else usual
