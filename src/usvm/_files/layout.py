"""Where the table lies in a grid of cells: below which title, within which margins, under which header."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow.compute as pc

from usvm._files.errors import FileError, counted
from usvm._files.header import filled, find_header
from usvm._files.options import Options
from usvm._files.spelling import is_number, word
from usvm._files.table import Role, Table, strings

Record: TypeAlias = tuple[int, list[str]]  # a line number and the cells that start on that line

HEAD_ROWS = 200  # the layout is judged from these, so that it is the same for a streamed file
TOTALS = ("total", "totals", "grand total", "sum")
ORANGE_TYPES = {"c", "continuous", "d", "discrete", "s", "string", "t", "time"}
ORANGE_FLAGS: dict[str, Role] = {"c": "label", "m": "id", "i": "dropped", "w": "dropped"}


class Layout:
    """The layout that the first records show. `body` is those of them that hold data."""

    def __init__(self, path: Path, head: list[Record], unit: str, options: Options):
        self.path, self.unit, self.decimal = path, unit, options.decimal
        declared, below = _orange_roles(path, head)
        start, named = (0, True) if below else find_header([cells for _, cells in head], options.known)
        named = named if options.header is None else options.header
        self.body, (line, top) = head[start + named + below :], head[start]
        if named and self.body and all(filled(cells[len(top) :]) == 1 for _, cells in self.body):
            top = ["", *top]  # R writes no name above the row names
        # Empty margins, from a spreadsheet or from a delimiter at the end of each line, are no columns.
        rows = [top, *(cells for _, cells in self.body)]
        used = [j for j in range(len(top)) if any(filled(row[j : j + 1]) for row in rows)]
        self.left, self.right = used[0], used[-1] + 1
        self.header = top[self.left : self.right] if named else [""] * (self.right - self.left)
        self.declared = {j - self.left: role for j, role in declared.items() if self.left <= j < self.right}
        guessed, place = options.header is None, f"{unit} {line}"
        numbered = guessed and all(map(is_number, self.header))
        notes = {
            f"skipped the text above the table, which starts on {place}.": start > 0,
            f"found no header, so {place} is data. If it holds names, add --header.": guessed and not named,
            f"took the numbers on {place} for a header. If they are data, add --no-header.": numbered,
            "read commas as decimal marks.": self.decimal == ",",
        }
        self.notes = [f"{path}: {note}" for note, applies in notes.items() if applies]

    def of_records(self, records: list[Record]) -> Table:
        for number, cells in records:
            if len(cells) < self.right or filled(cells[: self.left] + cells[self.right :]):
                has, needs = counted(len(cells) - self.left, "cell"), counted(len(self.header), "column")
                raise FileError(self.path, f"has {has}, but the table has {needs}.", f"{self.unit} {number}")
        columns = zip(*(cells[self.left : self.right] for _, cells in records), strict=True)
        return self.of_columns(list(map(strings, columns)), [number for number, _ in records])

    def of_columns(self, columns: list[Any], lines: Any) -> Table:
        table = Table(self.path, np.asarray(lines), self.header, dict(enumerate(columns)), unit=self.unit)
        table.decimal, table.declared = self.decimal, dict(self.declared)
        table.notes += self.notes
        first = next((column for column in columns if str(column[-1].as_py() or "").strip()), None)
        is_total = first is not None and word(str(first[-1])).rstrip(":") in TOTALS
        if first is not None and is_total and pc.index(first, first[-1]).as_py() == len(table) - 1:
            raise table.error(-1, "is a row of totals, not an example. Remove it.")
        return table


def grid_table(path: Path, records: list[Record], unit: str, options: Options) -> Table:
    """Make one table of all the records of a file, turning them first if the examples are in columns."""
    records = [record for record in records if filled(record[1])]
    if not records:
        raise FileError(path, "has no rows of data.")
    if options.examples_in != "columns":
        layout = Layout(path, records[:HEAD_ROWS], unit, options)
        return layout.of_records(layout.body + records[HEAD_ROWS:])
    width = len(records[-1][1])
    start = next(at for at, (_, cells) in enumerate(records) if 2 * filled(cells) >= filled(records[-1][1]))
    if len(records[start][1]) == width - 1:  # R writes no name above the row names
        records[start][1].insert(0, "")
    for number, cells in records[start:]:
        if len(cells) != width:
            raise FileError(path, f"has {counted(len(cells), 'cell')}, not {width}.", f"{unit} {number}")
    turned = map(list, zip(*(cells for _, cells in records[start:]), strict=True))
    return grid_table(path, list(enumerate(turned, 1)), "column", replace(options, examples_in=None))


def _orange_roles(path: Path, head: list[Record]) -> tuple[dict[int, Role], int]:
    """Return the roles in the rows of types and of flags that Orange writes, and the number of those rows."""
    types = head[1][1] if len(head) > 2 and ".tab" in map(str.lower, path.suffixes) else ["?"]
    if not all(kind in ORANGE_TYPES or " " in kind or not kind for kind in types):
        return {}, 0
    roles: dict[int, Role] = {j: "category" for j, kind in enumerate(types) if kind[:1] == "d" or " " in kind}
    flags = head[2][1] if head[2][0] == head[1][0] + 1 else []  # a blank row is no record
    roles |= {
        j: ORANGE_FLAGS[flag[0]]
        for j, flag in enumerate(flags)
        if flag[:1] in ORANGE_FLAGS and "=" not in flag.split()[0]
    }
    is_orange = ORANGE_TYPES & set(types) or "class" in flags
    return (roles, 1 + bool(flags)) if is_orange else ({}, 0)
