"""Where the table lies in a grid of cells: below which title, within which margins, under which header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usvm._files.errors import FileError, counted
from usvm._files.options import Options
from usvm._files.spelling import LABEL_NAMES, MISSING, NUMBER_LIKE, is_number, word
from usvm._files.table import Role, Table, strings

Record: TypeAlias = tuple[int, list[str]]  # a line number and the cells that start on that line

HEAD_ROWS = 200  # the layout is judged from these, so that it is the same for a streamed file
HEAD_COLUMNS = 200
TOTALS = ("total", "totals", "grand total", "sum")
ORANGE_TYPES = {"c", "continuous", "d", "discrete", "s", "string", "t", "time"}
ORANGE_ROLES: dict[str, Role] = {"class": "label", "meta": "id", "ignore": "dropped", "weight": "dropped"}

_number_like = re.compile(NUMBER_LIKE).match


class Layout:
    """The layout that the first records show. `known` holds the names of the training table's columns."""

    def __init__(self, path: Path, head: list[Record], unit: str, options: Options, known: Collection[str]):
        self.path, self.unit, self.decimal = path, unit, options.decimal
        self.notes: list[str] = []
        rows = [cells for _, cells in head]
        self.declared = _orange_roles(rows)
        start, named = (0, True) if self.declared else _find_header(rows, known)
        named = named if options.header is None else options.header
        self.body = head[
            start + (3 if self.declared and head[2][0] == 3 else 2 if self.declared else named) :
        ]
        top = rows[start]
        if named and self.body and all(any(cells[len(top) :][:1]) for _, cells in self.body):
            top, self.declared = ["", *top], {0: "id"}  # R writes no name above the row names
        # Empty margins, from a spreadsheet or from a delimiter at the end of each line, are no columns.
        used = [
            j
            for j, cell in enumerate(top)
            if cell.strip() or any(_filled(row[j : j + 1]) for row in rows[start:])
        ]
        self.left, self.right = used[0], used[-1] + 1
        self.header = top[self.left : self.right] if named else [""] * (self.right - self.left)
        place = f"{unit} {head[start][0]}"
        if start:
            self.notes.append(f"skipped the text above the table, which starts on {place}.")
        if options.header is None and not named:
            self.notes.append(f"found no header, so {place} is data. If it holds names, add --header.")
        elif options.header is None and all(map(is_number, self.header)):
            self.notes.append(f"took the numbers on {place} for a header. If they are data, add --no-header.")
        if self.decimal == ",":
            self.notes.append("read commas as decimal marks.")

    def of_records(self, records: list[Record]) -> Table:
        for number, cells in records:
            if len(cells) < self.right or _filled(cells[: self.left] + cells[self.right :]):
                has, needs = counted(len(cells) - self.left, "cell"), counted(len(self.header), "column")
                raise FileError(self.path, f"has {has}, but the table has {needs}.", f"{self.unit} {number}")
        columns = zip(*(cells[self.left : self.right] for _, cells in records), strict=True)
        cells = [pa.chunked_array([column], pa.string()) for column in columns]
        return self.of_columns(cells, [number for number, _ in records])

    def of_columns(self, columns: list[Any], lines: Any) -> Table:
        cells = dict(enumerate(columns))
        table = Table(self.path, np.asarray(lines), self.header, cells, None, self.unit, False, self.decimal)
        table.declared = dict(self.declared)
        for note in self.notes:
            table.note(note)
        last = next((column for column in columns if column[-1].as_py().strip()), strings([""]))
        if (
            word(last[-1].as_py()).rstrip(":") in TOTALS
            and pc.index(last, last[-1]).as_py() == len(table) - 1
        ):
            raise table.error(-1, "is a row of totals, not an example. Remove it.")
        return table


def grid_table(
    path: Path, records: list[Record], unit: str, options: Options, known: Collection[str]
) -> Table:
    """Make one table of all the records of a file, turning them first if the examples are in columns."""
    records = [record for record in records if _filled(record[1])]
    if records and options.examples_in == "columns":
        rows = [cells for _, cells in records[:HEAD_ROWS]]
        start = next(at for at, row in enumerate(rows) if 2 * _filled(row) >= _filled(rows[-1]))
        if len(rows[start]) == len(rows[-1]) - 1:  # R writes no name above the row names
            rows[start].insert(0, "")
        width = len(rows[start])
        for number, cells in records[start:]:
            if len(cells) != width:
                raise FileError(path, f"has {counted(len(cells), 'cell')}, not {width}.", f"{unit} {number}")
        turned = map(list, zip(*(cells for _, cells in records[start:]), strict=True))
        return grid_table(
            path, list(enumerate(turned, 1)), "column", replace(options, examples_in=None), known
        )
    if not records:
        raise FileError(path, "has no rows of data.")
    layout = Layout(path, records[:HEAD_ROWS], unit, options, known)
    return layout.of_records(layout.body + records[HEAD_ROWS:])


def decimal_mark(head: list[Record]) -> str | None:
    """Find the decimal mark from the cells that can only be read one way, as 1,5 can and 1,500 cannot."""
    votes: Counter[str] = Counter()
    for cell in (cell.strip() for _, cells in head for cell in cells[:HEAD_COLUMNS]):
        found = re.fullmatch(r"[-+−]?[0-9.,' \xa0]*([.,])[0-9]+(?:[eE][-+]?[0-9]+)?", cell)
        if found and cell.count(found[1]) == 1 and not re.fullmatch(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}", cell):
            votes[found[1]] += 1
    return max(".,", key=votes.__getitem__) if votes else None


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _orange_roles(rows: list[list[str]]) -> dict[int, Role]:
    """Read the types and the flags that Orange writes below the names. Other tables give no roles."""
    if len(rows) < 4 or not all(cell in ORANGE_TYPES or " " in cell or not cell for cell in rows[1]):
        return {}
    flags = {
        j: role
        for j, cell in enumerate(rows[2])
        for flag, role in ORANGE_ROLES.items()
        if cell.split(" ")[0] in (flag, flag[0])
    }
    if len(flags) < _filled([cell for cell in rows[2] if "=" not in cell]) or "label" not in flags.values():
        flags = {}
    if not flags and not {"continuous", "discrete"} & set(rows[1]):
        return {}
    kinds: dict[int, Role] = {
        j: "category" if cell[:1] == "d" or " " in cell else "feature" for j, cell in enumerate(rows[1])
    }
    return kinds | flags


def _find_header(rows: list[list[str]], known: Collection[str]) -> tuple[int, bool]:
    """Return the row on which the table starts, below any title, and whether that row holds names."""
    end = max(HEAD_COLUMNS, len(rows[-1]) - 2)  # of a wide table, the first columns and the last will do
    rows = [[cell.strip() for cell in row[:HEAD_COLUMNS] + row[end:]] for row in rows]
    body = rows[len(rows) // 2 :][:20]
    width = max(map(_filled, body))
    columns = list(zip(*(row for row in body if 2 * len(row) > width), strict=False))
    numeric = {
        j
        for j, column in enumerate(columns)
        if 2 * sum(map(bool, map(_number_like, column))) > sum(cell.lower() not in MISSING for cell in column)
    }

    def holds_names(at: int) -> bool:
        row = rows[at]
        # Names, unlike categories, do not come again further down.
        texts = [j for j in range(len(row)) if j not in numeric]
        again = [j for j in texts if any(row[j] in later[j : j + 1] for later in rows[at + 1 :])]
        if 2 * sum(word(cell) in known for cell in row) > len(row):
            return True
        if not numeric:
            return 2 * len(again) < len(row)
        cells = [cell for j, cell in enumerate(row) if j in numeric and cell.lower() not in MISSING]
        words = sum(not _number_like(cell) for cell in cells)
        # Columns can be named by numbers: 0, 1, 2, 3, or years and wavelengths in order beside a name.
        new = [j for j in texts if j not in again and j < len(columns)]
        beside_name = words > 0 or any(2 * len(set(columns[j])) <= len(body) for j in new)
        values = [float(cell.replace(",", ".")) for cell in cells if is_number(cell.replace(",", "."))]
        ordered = len(values) > 2 and {np.sign(b - a) for a, b in pairwise(values)} in ({1}, {-1})
        counting = (
            len(cells) > (1 if new else 3)
            and cells[: HEAD_ROWS // 2] == list(map(str, range(len(cells))))[: HEAD_ROWS // 2]
        )
        labelled = any(word(row[j]) in LABEL_NAMES and len(row[j]) > 1 for j in new)
        return counting or labelled or 2 * words >= max(1, len(cells)) or (beside_name and ordered)

    def is_title(at: int) -> bool:
        row = rows[at]
        has_numbers = any(_number_like(cell) for j, cell in enumerate(row) if j in numeric)
        if not has_numbers and (
            2 * _filled(row) <= width or len(row) > max(map(len, body)) < _filled(row) - 1
        ):
            return True
        # Titles are few, and a table of words alone gives no sign of a later header.
        below = range(at + 1, min(at + 6, len(rows) - 1) if numeric else 0)
        return any(_filled(rows[k]) > _filled(row) and holds_names(k) for k in below)

    start = next((at for at in range(len(rows)) if not is_title(at)), 0)
    return start, holds_names(start)
