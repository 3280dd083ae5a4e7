"""Delimited text. Arrow parses regular lines; the csv module takes the others, and finds their faults."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from usvm._files.errors import FileError, quoted
from usvm._files.layout import HEAD_ROWS, Layout, Record, decimal_mark, grid_table
from usvm._files.options import Options
from usvm._files.table import Table

HEAD_CHARACTERS = 2**19


def first_lines(text: str) -> list[str]:
    """Return the lines from which a file's format and layout are judged: fewer if they are long."""
    lines = text.split("\n", HEAD_ROWS)[:HEAD_ROWS]
    return lines[: max(8, HEAD_CHARACTERS // max(1, *map(len, lines)))]


def read_delimited(
    path: Path, first: str, pieces: Iterator[str], options: Options, known: Collection[str]
) -> Iterator[Table]:
    """Yield a table for each piece of text."""
    start = re.sub(r"(?m)^# ", "", "\n".join(first_lines(first)))  # as numpy.savetxt writes a header
    delimiter = _delimiter(start)
    head = _records(path, start, delimiter, 1)[0]
    options = replace(options, decimal=options.decimal or decimal_mark(head))
    if options.decimal is None and delimiter == ";":  # here even 1.234 may be a thousand and more
        for number, cells in head:
            for cell in filter(re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*").fullmatch, cells):
                problem = f"{quoted(cell)} has a decimal mark or a thousands mark. Say which with --decimal."
                raise FileError(path, problem, f"line {number}")
    layout = Layout(path, head, "line", options, known) if head and options.examples_in != "columns" else None
    if layout is None or not layout.body:
        records, line, rest = _records(path, first + "".join(pieces), delimiter, 1)
        if not rest:
            yield grid_table(path, records, "line", options, known)
    else:
        line, rest = layout.body[0][0], ""
        aligned = delimiter == " " and "  " in start
        for text in chain([first.split("\n", line - 1)[-1]], pieces):
            columns = None if rest or aligned else _regular_columns(text, delimiter, layout)
            if columns is None:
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

    return max("\t;|, ", key=agreement)


def _records(path: Path, text: str, delimiter: str, line: int) -> tuple[list[Record], int, str]:
    """Parse text that starts on `line`. Also return the next line's number, and any record left open."""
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


def _regular_columns(text: str, delimiter: str, layout: Layout, quoting: bool = True) -> list[Any] | None:
    """Return the columns, if each line is one full row of the table."""
    names = list(map(str, range(layout.right)))
    quotes = quoting and '"' in text
    if layout.left or (quotes and f'{delimiter} "' in text):
        return None
    try:
        columns: list[Any] = arrow_csv.read_csv(
            pa.py_buffer(text.encode()),
            arrow_csv.ReadOptions(column_names=names, block_size=min(max(2**20, 2**12 * len(names)), 2**30)),
            arrow_csv.ParseOptions(delimiter=delimiter, quote_char=quotes and '"', ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns
    except pa.ArrowInvalid:
        columns = []
    if quotes and (not columns or text.count('"') % 2 or len(columns[0]) <= text.count("\n", 0, -1)):
        # Many programs write tab-separated text with no quoting, so that a quotation mark is only text.
        return (
            _regular_columns(text, delimiter, layout, quoting=False)
            if delimiter == "\t" and names[1:]
            else None
        )
    limit = csv.field_size_limit()
    if not columns or any(
        pc.max(pc.binary_length(one)).as_py() > limit for one in columns if one.nbytes > limit
    ):
        return None
    blank = (pc.equal(pc.ascii_trim_whitespace(column), "") for column in (columns[0], columns[-1]))
    return None if pc.any(pc.and_(*blank)).as_py() else columns
