"""Delimited text, whose rows Arrow parses a piece at a time."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from usvm._files import dialect
from usvm._files.errors import FileError
from usvm._files.layout import Grid, Record, grid_table, on_width, refuse_totals
from usvm._files.options import Options
from usvm._files.spelling import LABEL_NAMES, MISSING, word
from usvm._files.table import Table
from usvm._runtime.types import Array

_NULLS = [*MISSING, *map(str.upper, MISSING)]

_is_plain_number = re.compile(r" ?-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?|NA|").fullmatch


def read_delimited(
    path: Path, first: str, pieces: Iterator[str], options: Options, delimiter: str | None = None
) -> Iterator[Table]:
    """Yield a table for each piece of text. A `delimiter` is given for a file of one column."""
    start = re.sub(r"(?m)^# ", "", "\n".join(dialect.first_lines(first)))  # as numpy.savetxt writes a header
    one_column = delimiter is not None or word(start.partition("\n")[0].strip('"')) in options.known
    if delimiter is None and one_column:
        delimiter = ";" if (options.decimal or options.usual_decimal) == "," and not options.texts else ","
    elif delimiter is None:
        delimiter = dialect.delimiter_of(start)
    if not (head := dialect.first_records(start, delimiter)):
        return
    is_alike = one_column or delimiter == options.usual_delimiter
    usual = options.usual_decimal if is_alike or delimiter != "," else None
    settled = options.decimal or (usual if is_alike and options.predicting else None)
    decimal = settled or dialect.decimal_mark(path, head, delimiter, usual)
    options = replace(options, decimal=decimal)
    if options.examples_in == "columns":
        yield grid_table(path, _all_records(path, head, delimiter, first, pieces), "line", options)
        return
    grid = Grid(path, head, "line", options)
    if not grid.body:
        return
    width = max(_usual_width(grid.body), grid.right)
    types = _column_types(grid, width, options)
    body = _Body(path, delimiter, types, range(grid.left, grid.right), keeps_empty=options.predicting)
    line = grid.body[0][0]
    above = first.split("\n", line - 1)[:-1]
    while above and not above.pop().strip(f'{delimiter} \t"'):  # the first rows may be empty
        line -= 1
    for columns, lines, is_last in body.read(first, pieces, line):
        table = grid.of_columns(columns, lines)
        table.delimiter = delimiter
        if is_last and options.predicting and not options.takes_gaps:
            # Spreadsheets leave empty rows at the end, which this model cannot predict. Dropping them shifts
            # no other row.
            table = replace(table.take(np.arange(_filled_length(columns))), notes=table.notes)
        if is_last:
            refuse_totals(table)
        yield table


def _filled_length(columns: list[Any]) -> int:
    return len(np.trim_zeros(~_are_blank(columns), "b"))


def _usual_width(records: list[Record]) -> int:
    return Counter(len(cells) for _, cells in records[::-1]).most_common(1)[0][0]


def _all_records(
    path: Path, head: list[Record], delimiter: str, first: str, pieces: Iterator[str]
) -> list[Record]:
    width = _usual_width(head)
    line = next(number for number, cells in head if len(cells) == width)
    records = [record for record in head if record[0] < line]
    for columns, lines, _ in _Body(path, delimiter, [pa.string()] * width, range(width)).read(
        first, pieces, line
    ):
        rows = zip(*(column.to_pylist() for column in columns), strict=True)
        records += zip(lines.tolist(), map(list, rows), strict=True)
    return records


def _column_types(grid: Grid, width: int, options: Options) -> list[Any]:
    """Return each column's Arrow type: float for plain numbers, but text where spelling may matter."""
    types = [pa.string()] * width
    if options.id or options.groups or options.categorical or grid.declared or grid.decimal == ",":
        return types
    labels = {*LABEL_NAMES, word(options.label or "label"), *map(word, options.text), "1", "-1"}
    for j, column in enumerate(
        zip(*(cells[grid.left : grid.right] for _, cells in grid.body[:8]), strict=False)
    ):
        names = word(grid.header[j]), f"column {j + 1}", str(j + 1), str(j - len(grid.header))
        if labels.isdisjoint(names) and all(map(_is_plain_number, column)):
            types[grid.left + j] = pa.float64()
    return types


@dataclass(frozen=True)
class _Body:
    """The rows below a header."""

    path: Path
    delimiter: str
    types: list[Any]  # the Arrow type of each cell in a line of the usual width
    used: range  # the positions of the table's columns; the others are empty margins
    # Whether to keep rows whose cells are all empty. In a file of one column, a blank line is such a row.
    keeps_empty: bool = False

    def read(self, first: str, pieces: Iterator[str], line: int) -> Iterator[tuple[list[Any], Array, bool]]:
        """From `line` on, yield each piece's columns, its rows' line numbers, and whether it is the last.

        A piece may end inside a quoted cell, so its last row is held back for the next piece. The last piece
        gets an extra blank row, which disappears only if a quotation mark is never closed.
        """
        waiting = ""
        for piece, following in pairwise(chain([first.split("\n", line - 1)[-1]], pieces, [None])):
            text = waiting + (piece or "")
            end = _before_blanks(text)
            columns, lines, last = self._rows(text[: end + 1] if following else text[:end] + "\n\n", line)
            height = line + text.count("\n", 0, end) + 1 - last if '"' in text else int(bool(following))
            if height and not following:
                raise FileError(self.path, "a quotation mark is never closed.", f"line {last}")
            for _ in range(height):  # the last row's lines
                end = text.rfind("\n", 0, end)
            waiting, line = text[end + 1 :], last
            yield columns, lines, not following

    def _rows(self, text: str, line: int) -> tuple[list[Any], Array, int]:
        """Return the used columns and line numbers of all rows but the last, and the last row's line."""
        text = dialect.without_padding(text, self.delimiter)
        columns, lines, odd = self._placed(text, line)
        if odd:
            physical = text.split("\n")
            for start, row in odd.items():
                mended = self._mended(row, start).split("\n")
                physical[start - line : start - line + len(mended)] = mended
            columns, lines, odd = self._placed("\n".join(physical), line)
        for start, row in odd.items():
            raise self._wrong_width(row.actual_columns, start)
        columns = [column[: len(lines) - 1] for column in columns]
        self._check_margins(columns, lines)
        kept = ~_are_blank(columns)
        if self.keeps_empty and not kept.all():
            physical = text.split("\n")
            kept[~kept] = [
                len(self.types) == 1 or self.delimiter in physical[start - line]
                for start in lines[:-1][~kept]
            ]
        used = [columns[j] if kept.all() else columns[j].filter(kept) for j in self.used]
        return used, lines[:-1][kept], int(lines[-1])

    def _placed(self, text: str, line: int) -> tuple[list[Any], Array, dict[int, Any]]:
        """Return the columns, each row's line, and by line the rows of the wrong width, except a last one."""
        columns, odd = self._parsed(text)
        heights, is_odd = np.ones(len(columns[0]) + len(odd), int), np.zeros(len(columns[0]) + len(odd), bool)
        for row in odd:
            is_odd[row.number - 1], heights[row.number - 1] = True, 1 + row.text.count("\n")
        for column in filter(_is_text, columns if '"' in text else ()):
            heights[~is_odd] += pc.count_substring(column, "\n").to_numpy()
        lines = line + np.cumsum(heights) - heights
        return columns, lines, {int(lines[row.number - 1]): row for row in odd if row.number < len(lines)}

    def _parsed(self, text: str) -> tuple[list[Any], list[Any]]:
        """Return the columns, and Arrow's `InvalidRow` for each row with the wrong number of cells."""
        is_unquoted = '"' in text and dialect.is_unquoted(text, self.delimiter)
        names = list(map(str, range(len(self.types))))
        content = pa.py_buffer(text.encode())
        odd: list[Any] = []

        def parse(types: list[Any], on_odd_row: Any = None) -> list[Any]:
            block = min(max(2**20, 2**12 * len(names)), 2**30) if on_odd_row is None else content.size + 1
            columns = arrow_csv.read_csv(
                content,
                arrow_csv.ReadOptions(column_names=names, block_size=block, use_threads=on_odd_row is None),
                arrow_csv.ParseOptions(
                    delimiter=self.delimiter,
                    quote_char=not is_unquoted and '"',
                    newlines_in_values='"' in text,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_odd_row,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict(zip(names, types, strict=True)), null_values=_NULLS, check_utf8=False
                ),
            ).columns
            return [_unquoted(column) if is_unquoted and _is_text(column) else column for column in columns]

        with suppress(pa.ArrowInvalid):
            columns = parse(self.types)
            if not _are_blank([columns[0], columns[-1]])[:-1].any():  # as numbers, "" and NA look alike
                return columns, odd

        def note(row: Any) -> str:
            odd.append(row)
            return "skip"

        return parse([pa.string()] * len(names), note), odd

    def _mended(self, row: Any, line: int) -> str:
        """Return a row's text with trailing empty cells added or removed to fit, or raise if that fails."""
        text = row.text.rstrip(f"{self.delimiter} \t")
        cells = row.actual_columns - row.text[len(text) :].count(self.delimiter)
        if text and (row.actual_columns < self.used.stop or cells > len(self.types)):
            advice = " Is a quotation mark left open?" if "\n" in text else ""
            raise self._wrong_width(row.actual_columns, line, advice)
        return f"{text}{self.delimiter * (len(self.types) - cells)}" if text else ""

    def _check_margins(self, columns: list[Any], lines: Array) -> None:
        for j in (j for j in range(len(columns)) if j not in self.used):
            if not (is_blank := _are_blank([columns[j]])).all():
                raise self._wrong_width(len(columns), lines[is_blank.argmin()])

    def _wrong_width(self, cells: int, line: int, advice: str = "") -> FileError:
        return FileError(self.path, on_width(cells, self.used) + advice, f"line {line}")


def _before_blanks(text: str) -> int:
    """Return the text's length without trailing newlines. `rstrip` would copy megabytes."""
    return len(text) - 1 if text[-1:] == "\n" != text[-2:-1] else len(text.rstrip("\n"))


def _is_text(column: Any) -> bool:
    return bool(column.type == pa.string())


def _are_blank(columns: list[Any]) -> Array:
    """For each row, whether its cells are blank in all these columns."""
    blank = np.ones(len(columns[0]), bool)
    for column in columns:
        if not blank.any():
            break
        blank &= np.asarray(
            pc.equal(pc.utf8_trim_whitespace(column), "") if _is_text(column) else column.is_null()
        )
    return blank


def _unquoted(column: Any) -> Any:
    """Remove the quotation marks that enclose a whole cell. In any other cell they are ordinary text."""
    inner = pc.replace_substring(pc.utf8_slice_codeunits(column, 1, -1), '""', '"')
    return pc.if_else(pc.match_substring_regex(column, f"^{dialect.QUOTED}$"), inner, column)
