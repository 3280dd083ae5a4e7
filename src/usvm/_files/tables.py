"""Tables as people keep them: delimited text and spreadsheets."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook

from usvm._files import limits
from usvm._files.block import Block
from usvm._files.cells import MISSING, NUMBER, NUMBER_LIKE, decimal_mark, tidy, word
from usvm._files.errors import FileError, counted, listed, quoted, reading

Record: TypeAlias = tuple[int, list[str]]  # a line number and the cells that start on that line

HEAD_ROWS = 200  # the layout is judged from these, so that it is the same for a streamed file
BATCH_CELLS = 2**21


def csv_blocks(path: Path, lines: Iterator[str], decimal: str | None) -> Iterator[Block]:
    """Parse delimited text, a batch of rows at a time."""
    head = list(islice(lines, HEAD_ROWS))
    with reading(path, "a table"):
        delimiter = _delimiter(head)
    records = _records(path, chain(head, lines), delimiter)
    first = list(islice(records, HEAD_ROWS))
    decimal = decimal or decimal_mark(cell.strip() for _, cells in first for cell in cells)
    if decimal is None and delimiter == ";":  # here even 1.234 may be a thousand and more
        for number, cells in first:
            for cell in filter(re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*").fullmatch, cells):
                problem = f"{quoted(cell)} has a decimal mark or a thousands mark. Say which with --decimal."
                raise FileError(path, problem, f"line {number}")
    yield from _blocks(path, chain(first, records), decimal, "line")


def sheet_blocks(path: Path, sheet: str | None, decimal: str | None) -> Iterator[Block]:
    """Read the named sheet of a workbook, or else the one with the most cells."""

    def text(value: object) -> str:
        if isinstance(value, float):
            return repr(value).removesuffix(".0").replace(".", decimal or ".")
        return str(value)

    with reading(path, "a workbook"), path.open("rb") as file:
        limits.check_archive(path)
        book = CalamineWorkbook.from_filelike(file)
        names = [name for name in book.sheet_names if sheet is None or word(name) == word(sheet)]
        if not names:
            raise FileError(path, f"has no sheet {quoted(sheet)}, only {listed(book.sheet_names)}.")
        chosen = max(map(book.get_sheet_by_name, names), key=lambda each: each.height * each.width)
        rows = enumerate(chosen.to_python(skip_empty_area=False), 1)
    records = ((number, [text(value) for value in row]) for number, row in rows)
    for block in _blocks(path, (record for record in records if _filled(record[1])), decimal, "row"):
        if len(names) > 1:
            block.note(f"read the largest sheet, {quoted(chosen.name)}. Choose another as {path.name}:SHEET.")
        yield block


def column_names(path: Path, header: list[str]) -> list[str]:
    """Tidy a header, calling a column with no name by its position."""
    names = [" ".join(name.split()) or f"column {j}" for j, name in enumerate(header, 1)]
    if repeated := [name for name, count in Counter(map(word, names)).items() if count > 1]:
        raise FileError(path, f"has more than one column called {listed(repeated)}. Rename them.")
    return names


def _delimiter(lines: list[str]) -> str:
    """Choose the delimiter that cuts the most lines into the same number of cells."""

    def agreement(delimiter: str) -> float:
        widths = Counter(map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
        count = max((count for width, count in widths.items() if width > 1), default=0)
        return count / 2 if delimiter == " " else count  # spaces also stand beside other delimiters

    return max("\t;|, ", key=agreement)


def _records(path: Path, lines: Iterable[str], delimiter: str) -> Iterator[Record]:
    # Not strict, which would refuse a space after a closing quote. The last line is to reveal an open quote.
    end = "\0end"
    reader = csv.reader(chain(lines, [end]), delimiter=delimiter, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if cells and cells[-1].endswith(end):
                if cells != [end]:
                    raise FileError(path, "a quotation mark is never closed.", f"line {number}")
            elif any(map(str.strip, cells)):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise FileError(path, f"{error}. Is a quotation mark left open?", f"line {number}") from error


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _find_header(rows: list[list[str]]) -> tuple[int, bool]:
    """Return the row on which the table starts, below any title, and whether that row holds names."""
    rows = [[cell.strip() for cell in row] for row in rows]
    number = re.compile(NUMBER_LIKE).match
    body = rows[len(rows) // 2 :][:20]
    width = max(map(_filled, body))
    numeric = {
        j
        for j, column in enumerate(zip(*(row for row in body if 2 * len(row) > width), strict=False))
        if 2 * sum(bool(number(cell)) for cell in column)
        > sum(cell.lower() not in MISSING for cell in column)
    }

    def holds_names(at: int) -> bool:
        row = rows[at]
        # Names, unlike categories, do not come again further down.
        texts = [(j, cell) for j, cell in enumerate(row) if j not in numeric]
        again = sum(any(cell in later[j : j + 1] for later in rows[at + 1 :]) for j, cell in texts)
        if not numeric:
            return 2 * again < len(row)
        cells = [cell for j, cell in enumerate(row) if j in numeric and cell.lower() not in MISSING]
        words = sum(not number(cell) for cell in cells)
        # Columns can be named by numbers: 0, 1, 2, 3, or rising years and wavelengths beside a word.
        values = [float(cell) for cell in cells if re.fullmatch(NUMBER, cell)]
        rising = len(values) > 2 and all(a < b for a, b in pairwise(values))
        counting = len(cells) > (1 if again < len(texts) else 3) and cells == [
            str(j) for j in range(len(cells))
        ]
        return counting or (words > 0 and (2 * words >= len(cells) or rising))

    def is_title(at: int) -> bool:
        row = rows[at]
        if 2 * _filled(row) <= width and not any(number(cell) for j, cell in enumerate(row) if j in numeric):
            return True
        return any(_filled(rows[k]) > _filled(row) and holds_names(k) for k in below(at))

    def below(at: int) -> range:  # titles are few, and a table of words alone gives no sign of a later header
        return range(at + 1, min(at + 6, len(rows) - 1) if numeric else 0)

    start = next((at for at in range(len(rows)) if not is_title(at)), 0)
    return start, holds_names(start)


def _refusing_totals(path: Path, records: Iterator[Record], unit: str) -> Iterator[Record]:
    """Pass rows on, and refuse a last row that alone starts with the word Total."""
    count, last = 0, None
    for number, cells in records:
        first = next(filter(None, map(str.strip, cells)))
        last = number if first.lower().rstrip(":") in ("total", "totals", "grand total", "sum") else None
        count += last is not None
        yield number, cells
    if count == 1 and last:
        raise FileError(path, "is a row of totals, not an example. Remove it.", f"{unit} {last}")


def _blocks(path: Path, records: Iterator[Record], decimal: str | None, unit: str) -> Iterator[Block]:
    head = list(islice(records, HEAD_ROWS))
    if not head:
        return
    start, named = _find_header([cells for _, cells in head])
    # Empty margins, from a spreadsheet or from a delimiter at the end of each line, are no columns.
    used = {j for _, cells in head[start:] for j, cell in enumerate(cells) if cell.strip()}
    used &= set(range(len(head[start][1])))
    left, right = min(used), max(used) + 1
    header = head[start][1][left:right] if named else [""] * (right - left)
    header[0] = header[0].removeprefix("# ")  # as numpy.savetxt writes it
    names = column_names(path, header)
    records = _refusing_totals(path, chain(head[start + named :], records), unit)
    while batch := list(islice(records, max(1, BATCH_CELLS // len(names)))):
        for number, cells in batch:
            if len(cells) < right or _filled(cells[:left] + cells[right:]):
                has, needs = counted(len(cells) - left, "cell"), counted(len(names), "column")
                raise FileError(path, f"has {has}, but the table has {needs}.", f"{unit} {number}")
        flat = tidy(pa.array([cell for _, cells in batch for cell in cells[left:right]], pa.large_string()))
        table = pa.table([flat.take(np.arange(j, len(flat), len(names))) for j in range(len(names))], names)
        block = Block(path, table, np.array([n for n, _ in batch]), unit=unit, named=named, decimal=decimal)
        if start:
            block.note(f"skipped the text above the table, which starts on {unit} {head[start][0]}.")
        if not named:
            block.note(f"found no header, so {unit} {head[start][0]} is data.")
        if decimal == ",":
            block.note("read commas as decimal marks.")
        yield block
