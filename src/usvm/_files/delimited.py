"""Delimited text. Arrow parses regular lines; the csv module takes the others, and finds their faults."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from usvm._files.errors import FileError, quoted
from usvm._files.header import HEAD_COLUMNS
from usvm._files.layout import HEAD_ROWS, Grid, Record, grid_table
from usvm._files.options import Options
from usvm._files.spelling import LABEL_NAMES, MISSING, word
from usvm._files.table import Table, joined

HEAD_CHARACTERS = 2**19
NULLS = [*MISSING, *map(str.upper, MISSING)]

_is_plain_number = re.compile(r" ?-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?|NA|").fullmatch


def first_lines(text: str) -> list[str]:
    """Return the lines from which a file's format and layout are judged: fewer if they are long."""
    lines = text.split("\n", HEAD_ROWS)[:HEAD_ROWS]
    return lines[: max(8, HEAD_CHARACTERS // max(1, *map(len, lines)))]


def read_delimited(path: Path, first: str, pieces: Iterator[str], options: Options) -> Iterator[Table]:
    """Yield a table for each piece of text."""
    start = re.sub(r"(?m)^# ", "", "\n".join(first_lines(first)))  # as numpy.savetxt writes a header
    one_column = word(start.partition("\n")[0].strip('"')) in options.known
    delimiter = "," if one_column else _delimiter(start)
    head = _records(path, start, delimiter, 1)[0]
    options = replace(options, decimal=options.decimal or _decimal_mark(path, head, delimiter))
    layout = Grid(path, head, "line", options) if head and options.examples_in != "columns" else None
    if layout is None or not layout.body:
        records, line, rest = _records(path, first + "".join(pieces), delimiter, 1)
        if not rest:
            yield grid_table(path, records, "line", options)
    else:
        line, rest = layout.body[0][0], ""
        aligned = delimiter == " " and ("  " in start or "\t" in start)
        types = _column_types(layout, options)
        for text in chain([first.split("\n", line - 1)[-1]], pieces):
            columns = [] if rest or aligned or layout.left else _regular_columns(text, delimiter, types)
            if not columns:
                records, line, rest = _records(path, rest + text, delimiter, line)
                yield layout.of_records(records)
            else:
                yield layout.of_columns(columns, line + np.arange(len(columns[0])))
                line += len(columns[0])
    if rest:
        raise FileError(path, "a quotation mark is never closed.", f"line {line}")


def _delimiter(text: str) -> str:
    """Choose the delimiter that cuts the most lines into the same number of cells."""
    lines = list(filter(str.strip, re.sub(r'"[^"]*"', "x", text).split("\n")))

    def agreement(delimiter: str) -> float:
        cuts = Counter(len(line.split()) - 1 if delimiter == " " else line.count(delimiter) for line in lines)
        count = max((count for number, count in cuts.items() if number), default=0)
        return count - len(lines) / 2 if delimiter == " " else count  # spaces also stand within cells

    best, tabbed = max("\t;|, ", key=agreement), [line for line in lines if "\t" in line]
    aligned = len({len(line.split()) for line in tabbed}) == 1 < len({line.count("\t") for line in tabbed})
    return " " if best == "\t" and aligned else best


def _decimal_mark(path: Path, head: list[Record], delimiter: str) -> str | None:
    """Find the decimal mark from the cells that can only be read one way, as 1,5 can and 1,500 cannot."""
    votes: Counter[str] = Counter()
    doubtful = []
    for number, cells in head:
        for cell in map(str.strip, cells[:HEAD_COLUMNS]):
            found = re.fullmatch(r"[-+−]?[0-9.,' \xa0]*([.,])[0-9]+(?:[eE][-+]?[0-9]+)?", cell)
            if re.fullmatch(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}", cell):
                doubtful.append((number, cell))
            elif found and cell.count(found[1]) == 1:
                votes[found[1]] += 1
    if doubtful and not votes and delimiter == ";":  # here even 1.234 may be a thousand and more
        number, cell = doubtful[0]
        problem = f"{quoted(cell)} has a decimal mark or a thousands mark. Say which with --decimal."
        raise FileError(path, problem, f"line {number}")
    return max(".,", key=votes.__getitem__) if votes else None


def _records(path: Path, text: str, delimiter: str, line: int) -> tuple[list[Record], int, str]:
    """Parse text that starts on `line`. Also return the next line's number, and any record left open."""
    text = text.replace("\t", " ") if delimiter == " " else text
    lines, records, used = io.StringIO(text).readlines(), [], 0
    reader = csv.reader([*lines, "\n"], delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if reader.line_num > len(lines):
                break
            if any(map(str.strip, cells)):
                records.append((line + used, cells))
            used = reader.line_num
    except csv.Error as error:
        raise FileError(path, f"{error}. Is a quotation mark left open?", f"line {line + used}") from error
    return records, line + used, "".join(lines[used:])


def _column_types(layout: Grid, options: Options) -> dict[str, Any]:
    """Have Arrow convert numbers while it parses, but for columns whose spelling may matter."""
    width = len(layout.header)
    types = dict.fromkeys(map(str, range(width)), pa.string())
    if options.id or options.groups or options.categorical or layout.declared or layout.decimal == ",":
        return types
    labels = {*LABEL_NAMES, word(options.label or "label"), *map(word, options.text), "1", "-1"}
    for j, column in enumerate(zip(*(cells[:width] for _, cells in layout.body[:8]), strict=False)):
        names = word(layout.header[j]), f"column {j + 1}", str(j + 1), str(j - width)
        if labels.isdisjoint(names) and all(map(_is_plain_number, column)):
            types[str(j)] = pa.float64()
    return types


def _regular_columns(text: str, delimiter: str, types: dict[str, Any]) -> list[Any]:
    """Return the columns, if each line is one full row of the table, and otherwise none."""
    if '"' not in text:
        return _arrow_columns(text, delimiter, types, quote=False)
    if f'{delimiter} "' in text:  # Arrow would keep these quotation marks
        return []
    columns = _arrow_columns(text, delimiter, types, quote='"')
    if columns and text.count('"') % 2 == 0 and len(columns[0]) > text.count("\n", 0, -1):
        return columns
    # Many programs write tab-separated text with no quoting, so that a quotation mark is only text.
    return _arrow_columns(text, delimiter, types, quote=False) if delimiter == "\t" and len(types) > 1 else []


def _arrow_columns(text: str, delimiter: str, types: dict[str, Any], quote: str | bool) -> list[Any]:
    """Return no columns for a row that is ragged or blank, or a cell that is too long or not of its type."""
    block_size = min(max(2**20, 2**12 * len(types)), 2**30)
    try:
        columns: list[Any] = arrow_csv.read_csv(
            pa.py_buffer(text.encode()),
            arrow_csv.ReadOptions(column_names=list(types), block_size=block_size),
            arrow_csv.ParseOptions(delimiter=delimiter, quote_char=quote, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=types, null_values=NULLS, check_utf8=False),
        ).columns
    except pa.ArrowInvalid:
        return []
    longest = pc.max(pc.binary_length(joined(one for one in columns if one.type == pa.string()))).as_py()
    first, last = (pc.equal(pc.ascii_trim_whitespace(columns[j]), "") for j in (0, -1))
    return [] if longest > csv.field_size_limit() or pc.any(pc.and_(first, last)).as_py() else columns
