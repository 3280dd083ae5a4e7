"""Finding the table in a grid of cells: its header, any title above it, and any empty margins."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from usvm._files.errors import FileError
from usvm._files.items import heads_texts
from usvm._files.options import Options
from usvm._files.spelling import LABEL_NAMES, MISSING, NUMBER_LIKE, is_number, word
from usvm._files.table import Role, Table
from usvm._runtime.errors import counted
from usvm._runtime.types import Array

Record: TypeAlias = tuple[int, list[str]]  # a line number and the cells that start on that line

HEAD_ROWS = 200  # the layout is detected from these rows only, so that streaming does not change it
TOTALS = ("total", "totals", "grand total", "sum")
HEAD_COLUMNS = 200  # in a wide table, only these columns and the last two are inspected
_number_like = re.compile(NUMBER_LIKE).match
_ORANGE_NUMBERS = {"c", "continuous", "n", "numeric", "real", "float", "t", "time"}
_ORANGE_TYPES: dict[str, Role] = dict.fromkeys(["d", "discrete", "categorical"], "category")
_ORANGE_TYPES |= dict.fromkeys(["s", "string", "text"], "string")
_ORANGE_FLAGS: dict[str, Role] = {"c": "label", "m": "id", "i": "dropped", "w": "dropped"}
_is_flag = re.compile(r"(?:(?:class|meta|ignore|weight|[cmiw]|\S+=\S*)(?: |$))* *").fullmatch
_lettered = re.compile(r"(?=\w)([cmiw]?)([CDST]?)#(.+)").fullmatch


class Grid:
    """A table's layout, detected from its first records. `body` lists those records that hold data."""

    def __init__(self, path: Path, head: list[Record], unit: str, options: Options):
        self.path, self.unit, self.decimal = path, unit, options.decimal
        rows = [cells for _, cells in head]
        orange = _orange_header(rows, ".tab" in map(str.lower, path.suffixes))
        start, height, declared = orange or (*_find_header(rows, options.known), {})
        if options.headerless and not orange and not options.header:
            height = _has_worded_header(rows[start:])
        if len(options.texts) == 1 and all(filled(cells) == 1 for cells in rows):
            start = 0
            height = heads_texts(path, "".join(rows[0]), options)
        self.named = named = bool(height) if options.header is None else options.header
        self.line, top = head[start]
        self.body = head[start + (height if orange else named) :]
        top = [_bare_name(name) for name in top] if orange else top
        may_name_rows = named and (len(top) > 1 or not options.predicting)  # under one name, 0,25 is a number
        if may_name_rows and self.body and all(filled(cells[len(top) :]) == 1 for _, cells in self.body):
            top = ["", *top]  # R writes no name above the row names
        # Empty margins, from a spreadsheet or from a delimiter at the end of each line, are not columns.
        rows = [top, *(cells for _, cells in self.body)]
        used = [j for j in range(len(top)) if any(filled(row[j : j + 1]) for row in rows)]
        self.left, self.right = used[0], used[-1] + 1
        if not named and len(top) <= (options.width or 0):  # the empty columns are missing values
            self.left, self.right = 0, len(top)
        self.header = top[self.left : self.right] if named else [""] * (self.right - self.left)
        self.declared = {j - self.left: role for j, role in declared.items() if self.left <= j < self.right}
        guessed, place = options.header is None, f"{unit} {self.line}"
        numbered = guessed and 2 * sum(map(bool, map(is_number, self.header))) > len(self.header)
        notes = {
            f"skipped the text above the table, which starts on {place}.": start > 0,
            f"found no header, so {place} is data. If it holds names, add --header.": guessed
            and not named
            and not options.headerless,
            f"treated the numbers on {place} as a header. If they are data, add --no-header.": numbered,
            "read commas as decimal marks.": self.decimal == ",",
        }
        self.notes = [f"{path}: {note}" for note, applies in notes.items() if applies]

    def of_records(self, records: list[Record]) -> Table:
        for number, cells in records:
            if len(cells) < self.right or filled(cells[: self.left] + cells[self.right :]):
                problem = on_width(len(cells), range(self.left, self.right))
                raise FileError(self.path, problem, f"{self.unit} {number}")
        columns = zip(*(cells[self.left : self.right] for _, cells in records), strict=True)
        refuse_totals(table := self.of_columns(columns, [number for number, _ in records]))
        return table

    def of_columns(self, columns: Iterable[Any], lines: list[int] | Array) -> Table:
        table = Table(self.path, lines, self.header, unit=self.unit, decimal=self.decimal)
        table.declared, table.notes = dict(self.declared), table.notes + self.notes
        return table.fill(enumerate(columns))


def on_width(cells: int, used: range) -> str:
    """Return the error message for a row with this many `cells`, if the table has the `used` positions."""
    return f"has {counted(cells - used.start, 'cell')}, but the table has {counted(len(used), 'column')}."


def refuse_totals(table: Table) -> None:
    """Refuse a last row that starts with a word such as Total, unless another row has that word too."""
    for j in np.flatnonzero(~np.isnan(table.matrix[-1:]))[:1] if len(table.names) > 1 else ():
        cells = table.text(j)
        if word(str(cells[-1])).rstrip(":") in TOTALS and cells.index(cells[-1]).as_py() == len(table) - 1:
            raise table.error(-1, "is a row of totals, not an example. Remove it.")


def grid_table(path: Path, records: list[Record], unit: str, options: Options) -> Table:
    """Make one table of all the records of a file, transposing them first if the examples are in columns."""
    given, records = records, [record for record in records if filled(record[1])]
    if not records:
        raise FileError(path, "has no rows of data.")
    if options.examples_in != "columns":
        layout = Grid(path, records[:HEAD_ROWS], unit, options)
        body = layout.body + records[HEAD_ROWS:]
        if options.predicting and body:
            first = layout.line + 1 if layout.named else body[0][0]
            body = [record for record in given if first <= record[0] <= body[-1][0]]
        return layout.of_records(body)
    width = len(records[-1][1])
    start = next(at for at, (_, cells) in enumerate(records) if 2 * filled(cells) >= filled(records[-1][1]))
    if len(records[start][1]) == width - 1:  # R writes no name above the row names
        records[start][1].insert(0, "")
    for number, cells in records[start:]:
        if len(cells) != width:
            raise FileError(path, f"has {counted(len(cells), 'cell')}, not {width}.", f"{unit} {number}")
    turned = map(list, zip(*(cells for _, cells in records[start:]), strict=True))
    return grid_table(path, list(enumerate(turned, 1)), "column", replace(options, examples_in=None))


def filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _find_header(rows: list[list[str]], known: Collection[str]) -> tuple[int, bool]:
    """Return the row on which the table starts, below any title, and whether that row holds names."""
    end = max(HEAD_COLUMNS, len(rows[-1]) - 2)
    rows = [[cell.strip() for cell in row[:HEAD_COLUMNS] + row[end:]] for row in rows]
    for at, row in enumerate(rows):
        if (count := sum(word(cell) in known for cell in row)) > min(1, len(row) - 1) and 2 * count > filled(
            row
        ):
            return at, True
    body = rows[len(rows) // 2 :][:20]
    width = max(map(filled, body))
    columns = list(zip(*(row for row in body if 2 * len(row) > width), strict=False))
    numeric = {j for j, column in enumerate(columns) if _mostly_numbers(column)}
    repeating = {j for j, column in enumerate(columns) if 2 * len(set(column)) <= len(column)}

    def holds_names(at: int) -> bool:
        row = rows[at]
        # Column names, unlike categories, do not occur again further down.
        texts = set(range(len(row))) - numeric
        new = {j for j in texts if not any(row[j] in later[j : j + 1] for later in rows[at + 1 :])}
        if not numeric:
            return 2 * len(new) > len(row)
        cells = [cell for j, cell in enumerate(row) if j in numeric and cell.lower() not in MISSING]
        words = sum(not _number_like(cell) for cell in cells)
        if 2 * words >= max(1, len(cells)) or any(word(row[j]) in LABEL_NAMES for j in new & repeating):
            return True
        # Columns can be named by numbers: 0, 1, 2, 3, or years and wavelengths in order beside a name.
        values = [float(cell) for cell in (cell.replace(",", ".") for cell in cells) if is_number(cell)]
        ordered = len(values) > 2 and set(np.sign(np.diff(values))) in ({1}, {-1})
        counting = all(cell == str(j) for j, cell in enumerate(cells[: HEAD_COLUMNS // 2]))
        beside_name = words > 0 or (bool(new & repeating) and len(values) > 3)
        return (counting and len(cells) > (1 if new else 3)) or (ordered and beside_name)

    def is_title(at: int) -> bool:
        row = rows[at]
        misfit = 2 * filled(row) <= width or filled(row) > max(map(len, body)) + 1
        if misfit and not any(_number_like(cell) for j, cell in enumerate(row) if j in numeric):
            return True
        # A title takes few rows. If the table has only words, a later header cannot be detected.
        below = range(at + 1, min(at + 6, len(rows) - 1) if numeric else 0)
        return any(filled(rows[k]) > filled(row) and holds_names(k) for k in below)

    start = next((at for at in range(len(rows)) if not is_title(at)), 0)
    return start, holds_names(start)


def _has_worded_header(rows: list[list[str]]) -> bool:
    """Whether the first row has no numbers and the second row has some."""
    numbers = [any(_number_like(cell.strip()) for cell in row) for row in rows[:2]]
    return numbers == [False, True] and not any(cell.strip().lower() in MISSING for cell in rows[0][1:])


def _mostly_numbers(cells: Sequence[str]) -> bool:
    return 2 * sum(map(bool, map(_number_like, cells))) > sum(cell.lower() not in MISSING for cell in cells)


def _orange_header(rows: list[list[str]], is_tab: bool) -> tuple[int, int, dict[int, Role]] | None:
    """Return the first row, the number of rows and the roles of an Orange header, or None if there is none.

    Orange writes letters before each name, as in ``cD#kind``, or in a .tab file rows of types and flags.
    """
    lettered = list(map(_lettered, rows[0]))
    is_marked = 2 * sum(map(bool, lettered)) > len(lettered) or any(
        found and found[0][:3] == "cD#" for found in lettered
    )
    if is_marked or (is_tab and any(lettered)):
        return (
            0,
            1,
            _orange_roles([(found[2].lower(), found[1]) if found else ("", "") for found in lettered]),
        )
    for at, (types, flags) in enumerate(pairwise(rows[1:8] if is_tab else [])):
        flags = flags if all(map(_is_flag, flags)) else []  # a blank row of flags is not in `rows`
        named = [kind.strip().lower() for kind in types]
        known = _ORANGE_NUMBERS | _ORANGE_TYPES.keys()
        if all(kind in known or " " in kind or not kind for kind in named) and (
            "class" in flags or known & set(named)
        ):
            return (
                at,
                3 if flags else 2,
                _orange_roles(list(zip(named, flags + [""] * len(named), strict=False))),
            )
    return None


def _bare_name(name: str) -> str:
    return found[3] if (found := _lettered(name)) else name


def _orange_roles(columns: list[tuple[str, str]]) -> dict[int, Role]:
    """Return the roles that the columns' types and flags declare. A list of values counts as a type."""
    roles: dict[int, Role] = {}
    for j, (kind, flags) in enumerate(columns):
        if kind in _ORANGE_TYPES or " " in kind:
            roles[j] = _ORANGE_TYPES.get(kind, "category")
        for role in (_ORANGE_FLAGS[flag[0]] for flag in flags.split() if "=" not in flag):
            roles[j] = "string" if (role, roles.get(j)) == ("id", "string") else role
    return roles
