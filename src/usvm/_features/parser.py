"""Parsing the cells of a file, data frame, array or list into numbers, categories, texts and images."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from usvm._features.units import is_date, numbers_in
from usvm._files.errors import FileError
from usvm._files.frames import as_table, frame_table, holds_numbers_only, names_of
from usvm._files.table import Table
from usvm._runtime.checks import require
from usvm._runtime.errors import InputError, listed, quoted, warn
from usvm._runtime.types import Array, RawRows, Rows, is_sparse

# The name of the column index of a frame of parsed cells. It survives slicing and joining, and keeps those
# cells from being parsed again: "0.5%" has become 0.5, which would be refused for lacking its % sign.
_PARSED = "parsed features"


class Cells(NamedTuple):
    """Parsed rows."""

    numbers: Rows  # the numeric columns in their order, with NaN for a missing value
    others: dict[int, Array]  # by position, each column of categories, texts or images


@dataclass(frozen=True, eq=False)
class Parser:
    """The role of each column, by position, as `roles.py` decides it. A column with no role holds numbers."""

    width: int
    names: list[str] | None = None
    categories: dict[int, list[str]] = field(default_factory=dict)  # the known categories, sorted
    encoded: dict[int, str] = field(default_factory=dict)  # "text" or "image"
    units: dict[int, str] = field(default_factory=dict)  # of dates and amounts, as in `units.py`
    left_out: tuple[int, ...] = ()  # ids, and columns that were dropped or did not help
    decimal: str | None = None  # of a caller's numbers that are written as text
    match_case: bool = False
    # Set for a model saved from Python in format 3 or earlier. A caller's categories then match only as they
    # are written, and an invalid date or amount counts as missing.
    exact: bool = False

    @cached_property
    def others(self) -> list[int]:
        """The positions of the columns of categories, texts and images."""
        return [*self.categories, *self.encoded]

    @cached_property
    def used(self) -> list[int]:
        """The columns that are features."""
        positions: list[int] = np.delete(np.arange(self.width), self.left_out).tolist()
        return positions

    @cached_property
    def numeric(self) -> list[int]:
        return [j for j in self.used if j not in self.categories and j not in self.encoded]

    @property
    def n_numbers(self) -> int:
        """The number of numeric columns, found without listing them, since sparse rows may have millions."""
        return self.width - len(self.others) - len(self.left_out)

    def name(self, column: int) -> str:
        return self.names[column] if self.names else f"column {column + 1}"

    def role(self, column: int) -> str:
        if column in self.units:
            return "date" if is_date(self.units[column]) else "amount"
        if column in self.categories:
            return "category"
        return "left out" if column in self.left_out else self.encoded.get(column, "number")

    def only(self, columns: Collection[int]) -> Self:
        """Return a copy that leaves out all columns but these."""
        left_out = tuple(j for j in range(self.width) if j not in columns)
        return replace(self._moved({j: j for j in columns}), left_out=left_out)

    def compact(self) -> Self:
        """Return a copy for a table that does not contain the left-out columns."""
        moved = self._moved({j: place for place, j in enumerate(self.used)})
        return replace(moved, width=len(self.used), names=list(map(self.name, self.used)), left_out=())

    def parse(self, table: Table, found: dict[int, int]) -> Cells:
        """Parse a table. `found` maps each feature to its column there; an absent feature is all missing.

        An invalid cell raises an error that gives its location. Anything doubtful adds a note to the table.
        """
        if self.units:
            table = copy(table)  # it shares the notes, and the caller's cells stay as they were read
            table.matrix = table.matrix.copy(order="K")
        for j, unit in self.units.items():
            if j in found:
                table.matrix[:, found[j]] = numbers_in(table, found[j], unit, self.exact and table.is_callers)
        if all(j in found for j in self.numeric):
            numbers = table.numbers([found[j] for j in self.numeric])
        else:
            numbers = np.full((len(table), self.n_numbers), np.nan)
            if present := [found[j] for j in self.numeric if j in found]:
                numbers[:, [j in found for j in self.numeric]] = table.numbers(present)
        others = {j: np.full(len(table), np.nan, object) for j in self.others if j not in found}
        others |= {j: self._words(table, found[j], j) for j in self.categories if j in found}
        others |= {j: _items(table, found[j], kind) for j, kind in self.encoded.items() if j in found}
        return Cells(numbers, others)

    def read(self, X: RawRows, title: str = "X") -> Cells:
        """Parse a caller's rows, unless they are parsed already. Anything doubtful gives a warning."""
        if isinstance(X, Cells):
            return X
        if is_parsed(X):
            return self._cells_in(X)
        rows = self.matched(X)
        is_plain = not (self.others or self.left_out or (self.units and names_of(rows)))
        if is_plain and holds_numbers_only(rows):
            return Cells(_plain_numbers(rows), {})
        if is_sparse(rows):
            raise InputError("X is a sparse matrix, but the training rows were a table with other columns.")
        places = self.used if rows.shape[1] == self.width else range(len(self.used))
        found = dict(zip(self.used, places, strict=True))
        table = frame_table(rows, self.decimal, as_given=[found[j] for j in self.others])
        table.path = Path(title)
        with in_python_terms(table):
            return self.parse(table, found)

    def matched(self, X: RawRows) -> Any:
        """Return a caller's rows in two dimensions, with all columns or only the features, in training order.

        A data frame is matched by its column names, and may lack the columns that are left out.
        """
        rows = as_table(X, takes_items=bool(self.others or self.units) and len(self.used) == 1)
        names = names_of(rows)
        if not names and len(self.encoded) == 1 == rows.shape[1] == len(self.used):
            return rows
        if names and self.names and names != self.names:
            wanted = [self.names[j] for j in self.used]
            if self.encoded and set(names) <= set(self.names) and (absent := set(wanted) - set(names)):
                raise InputError(
                    f"X lacks {listed(sorted(absent))}, which the model uses. Add the missing columns, or "
                    "fit with TablePreprocessor(drop=...)."
                )
            if not set(wanted) <= set(names) <= set(self.names) or len(set(names)) < len(names):
                self._check_width(rows)
                raise InputError(
                    f"X has the feature names {listed(names)}, but training had {listed(self.names)}."
                )
            return rows[wanted]
        self._check_width(rows)
        return rows

    def frame(self, cells: Cells) -> RawRows:
        """Return parsed rows in a form that can be sliced and joined, and that `read` will not re-parse."""
        if is_sparse(cells.numbers):
            return cells.numbers
        frame = pd.DataFrame(cells.numbers, copy=False)
        if cells.others:
            others = pd.DataFrame(cells.others, dtype=object)
            frame = pd.concat([frame.set_axis(self.numeric, axis=1), others], axis=1)[self.used]
        frame.columns = pd.Index([self.name(j) for j in self.used], name=_PARSED)
        return frame

    def check(self) -> None:
        roles = [*self.others, *self.units, *self.left_out]
        require(len({j for j in roles if 0 <= j < self.width}) == len(roles), "roles")
        require(self.names is None or len(self.names) == self.width, "names")
        require(all(names == sorted(set(names)) for names in self.categories.values()), "categories")
        require(all(map(str.strip, self.units.values())), "units")
        require(self.decimal in (None, ".", ","), "decimal")

    @property
    def has_mixed_scales(self) -> bool:
        """Whether unscaled numbers would swamp categories, texts or images, or dates would swamp anything."""
        return bool(self.n_numbers and self.others) or any(map(is_date, self.units.values()))

    def _moved(self, places: dict[int, int]) -> Self:
        """Return a copy with the roles of only the columns in `places`, moved to the positions it gives."""

        def moved(roles: dict[int, Any]) -> dict[int, Any]:
            return {places[j]: role for j, role in roles.items() if j in places}

        return replace(
            self, categories=moved(self.categories), encoded=moved(self.encoded), units=moved(self.units)
        )

    def _check_width(self, rows: Any) -> None:
        if rows.shape[1] != self.width:
            raise InputError(
                f"X has {rows.shape[1]} features, but TablePreprocessor is expecting {self.width} "
                "features as input."
            )

    def _words(self, table: Table, column: int, position: int) -> Array:
        if self.exact and column in table.objects:
            return np.array(list(map(_as_written, table.objects[column])), dtype=object)
        return table.words(column, self.match_case, self.categories[position])

    def _cells_in(self, frame: pd.DataFrame) -> Cells:
        if self.encoded and frame.shape[1] > len(self.used):  # it was parsed before the views were chosen
            frame = frame[list(map(self.name, self.used))]
        if not self.others:
            return Cells(frame.to_numpy(float), {})
        numbers = frame.take(np.searchsorted(self.used, self.numeric), axis=1).to_numpy(float)
        others = frame.take(np.searchsorted(self.used, self.others), axis=1).to_numpy(object)
        return Cells(numbers, dict(zip(self.others, others.T, strict=True)))


def is_parsed(X: RawRows) -> bool:
    """Whether these rows come from `Parser.frame`."""
    return isinstance(X, pd.DataFrame) and X.columns.name == _PARSED


@contextmanager
def in_python_terms(table: Table) -> Iterator[None]:
    """Turn a caller's table's new notes into warnings, and reword flags in messages as Python arguments."""

    def reworded(message: object) -> str:
        text = str(message).replace("--date-format", "TablePreprocessor(date_format=...)")
        return re.sub(r"--(categorical|decimal|drop|keep|text)\b", r"TablePreprocessor(\1=...)", text)

    start = len(table.notes)
    try:
        yield
    except FileError as error:
        raise InputError(reworded(error)) from None
    for note in table.notes[start:]:
        warn(UserWarning(reworded(note)))


def _items(table: Table, column: int, kind: str) -> Array:
    """Return a column's texts or images. Image paths in a table are relative to the table's folder."""
    if column in table.objects and column not in table.cells:
        return table.objects[column]
    cells = table.typed(column)
    if kind == "text" or table.declared.get(column):
        return cells
    if not all(cells):
        problem = f"has no image path in {quoted(table.names[column])}. Fill it in, or train with --drop."
        raise table.error(int(np.argmax(cells == "")), problem)
    return np.array([str(table.path.parent / cell) for cell in cells], dtype=object)


def _as_written(cell: Any) -> str | None:
    """Return a category as written. A whole number has no ".0", even if missing values made it a float."""
    if pd.isna(cell) is True:
        return None
    return str(cell).removesuffix(".0") if isinstance(cell, float | np.floating) else str(cell)


def _plain_numbers(rows: Any) -> Rows:
    """Return the rows as float64, with NaN for a missing value."""
    numbers: Rows
    if is_sparse(rows):
        matrix = sparse.csr_matrix(rows, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        if not np.isfinite(matrix.data).all():
            raise InputError("X is sparse and contains NaN or infinity.")
        numbers = matrix
        return numbers
    is_frame = isinstance(rows, pd.DataFrame)
    numbers = rows.to_numpy(float, na_value=np.nan) if is_frame else np.asarray(rows, dtype=np.float64)
    if np.isinf(numbers).any():
        raise InputError("X contains infinity.")
    return numbers
