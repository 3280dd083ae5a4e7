"""`Table`, which every reader returns: a file's rows, as numbers and as text."""

import re
from collections.abc import Collection, Iterable, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from usvm._files.errors import FileError
from usvm._files.spelling import MISSING, NUMBER, TRUTH, encodable, respellings, spelling, word
from usvm._runtime.errors import listed, quoted
from usvm._runtime.threads import in_chunks
from usvm._runtime.types import Array

# A file may declare a column a "string". It becomes a text if it holds prose, and otherwise an id.
Role: TypeAlias = Literal["feature", "category", "text", "image", "label", "id", "group", "dropped", "string"]
LABELS = -1  # the column position used for labels that the format stores separately from the columns
CAST_CELLS = 2**17  # cells converted at a time, so that a short table's columns are converted together


@dataclass
class Table:
    """The rows of one file as they were read, before they are matched to a schema."""

    path: Path
    lines: Sequence[int] | Array  # each row's number in the file, counted in `unit`
    header: Sequence[str]  # blank for a column with no name; empty for sparse rows
    matrix: Any = None  # every column, dense or CSR, with NaN for a missing value and infinity for a word
    cells: dict[int, Any] = field(default_factory=dict)  # the text columns as Arrow arrays, by position
    unit: str = "row"
    indexed: bool = False  # whether a column is a LIBSVM index as written, so that there is no fixed width
    decimal: str | None = None
    delimiter: str | None = None  # if the file is delimited text
    date_format: str | None = None  # as the user gives it
    shown: dict[int, Any] = field(default_factory=dict)  # `cells`, but "90%" where a workbook displays that
    declared: dict[int, Role] = field(default_factory=dict)  # the roles that the format states
    literal: set[int] = field(default_factory=set)  # the columns in which NA is a word, not a missing value
    notes: list[str] = field(default_factory=list)
    picked: Array | None = None  # in a labelling sheet, how each row was picked
    marks_strangers: bool = False  # whether the label `none` marks a stranger, as in a sheet, not a class
    # The original labels of the rows that were corrected, keyed by the rows' `places`.
    uncorrected: dict[Any, str] = field(default_factory=dict)
    is_callers: bool = False  # whether the rows come from a data frame or an array, not from a file
    objects: dict[int, Array] = field(default_factory=dict)  # a caller's original cells, by position
    # For each column of durations, which is stored in seconds: the original unit's ticks per second.
    durations: dict[int, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.named = any(self.header)
        self.names, self.positions, repeated = _unique_names(tuple(self.header))
        if repeated:
            self.note(
                f"has repeated column names. All are kept, and the later ones are renamed {listed(repeated)}."
            )
        if self.matrix is None:
            self.matrix = np.empty((len(self), len(self.header)), order="F")

    def fill(self, columns: Iterable[tuple[int, Any]]) -> Self:
        """Store columns by position: Arrow floats and durations as numbers, others as text and numbers."""
        texts = []
        for j, column in columns:
            if isinstance(column, pa.ChunkedArray) and pa.types.is_floating(column.type):
                self.matrix[:, j] = column.to_numpy()
            elif isinstance(column, pa.ChunkedArray) and pa.types.is_duration(column.type):
                self.durations[j] = float(np.timedelta64(1, "s") / np.timedelta64(1, column.type.unit))
                self.matrix[:, j] = column.to_numpy() / np.timedelta64(1, "s")
            else:
                self.cells[j] = strings(column)
                texts.append(j)

        def convert(some: slice) -> None:
            floats = floats_of(joined(self.cells[j] for j in texts[some]), self.decimal)
            self.matrix.T[texts[some]] = floats.reshape(len(texts[some]), len(self))

        in_chunks(convert, len(texts), len(self), CAST_CELLS)
        return self

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def places(self) -> Sequence[Any] | Array:
        """The location of each row for the user: its file name, or its line or row number."""
        return self.typed(0) if self.unit == "file" else self.lines

    def take(self, rows: Array) -> Self:
        return replace(
            self,
            lines=np.asarray(self.lines)[rows],
            matrix=self.matrix[rows],
            cells={j: column.take(rows) for j, column in self.cells.items()},
            shown={j: column.take(rows) for j, column in self.shown.items()},
            objects={j: column[rows] for j, column in self.objects.items()},
            picked=None if self.picked is None else self.picked[rows],
            notes=[],
        )

    def error(self, row: int, problem: str) -> FileError:
        return FileError(self.path, problem, f"{self.unit} {self.lines[row]}")

    def note(self, sentence: str) -> None:
        """Record something that was dropped or assumed."""
        self.notes.append(f"{self.path}: {sentence}")

    def find(self, wanted: str) -> int:
        """Return the column with this name, or else at this position from 1."""
        if word(wanted) in self.positions:
            return self.positions[word(wanted)]
        if re.fullmatch(r"-?[1-9]\d{0,8}", wanted) and abs(int(wanted)) <= len(self.names):
            return range(len(self.names))[int(wanted) - (int(wanted) > 0)]
        problem = f"has no column {quoted(wanted)}. Its columns, from 1, are {listed(self.names)}."
        raise FileError(self.path, problem)

    def find_label(self, wanted: str | None) -> int | None:
        """Return the column that ``--label`` names, if it is given."""
        if wanted is not None and (LABELS in self.cells or not self.names):
            raise FileError(
                self.path,
                "has no label column for --label to choose: its format stores the labels separately.",
            )
        return None if wanted is None else self.find(wanted)

    def text(self, column: int) -> Any:
        """Return any column as text."""
        if column in self.cells:
            return self.cells[column]
        numbers = pa.array(self.matrix[:, column], from_pandas=True)
        with suppress(pa.ArrowInvalid):  # as a float, a long whole number would get an exponent
            numbers = numbers.cast(pa.int64())
        return pc.replace_substring(strings(numbers), ".", self.decimal or ".")

    def distinct(self, column: int) -> tuple[list[str], Array]:
        """Return a column's distinct cells, trimmed, and each row's index among them."""
        if column in self.objects and column not in self.cells:
            places: dict[str, int] = {}
            codes = [places.setdefault(cell, len(places)) for cell in self.texts_of_objects(column)]
            return list(map(str.strip, places)), np.array(codes, dtype=np.intp)
        coded = self.text(column).dictionary_encode("encode").combine_chunks()
        return [(cell or "").strip() for cell in coded.dictionary.to_pylist()], coded.indices.to_numpy()

    def texts_of_objects(self, column: int) -> list[str]:
        return [text_of(cell, self.decimal) for cell in self.objects[column].tolist()]

    def typed(self, column: int) -> Array:
        cells, codes = self.distinct(column)
        return np.array(cells, dtype=object)[codes]

    def paths(self, column: int) -> list[Path]:
        """Return a column's paths, joined to the table's folder unless the reader has already done so."""
        start = Path() if self.declared.get(column) else self.path.parent
        return [start / cell for cell in self.typed(column)]

    def words(self, column: int, match_case: bool, known: Collection[str] = ()) -> Array:
        """Return a column's categories or groups in canonical spelling, preferring an equal `known` one."""
        cells, codes = self.distinct(column)
        words = self.spell(cells, match_case, self.missing(column, known))
        return np.asarray(self.respell(words, respellings(words, known))[codes])

    def missing(self, column: int, known: Iterable[str]) -> Set[str]:
        """Return the lower-case cells that mean a missing category or label. A `known` one never does."""
        return {""} if column in self.literal else MISSING - set(map(str.lower, known)) | {""}

    def spell(self, cells: list[str], match_case: bool, missing: Set[str]) -> list[str]:
        return ["" if cell.lower() in missing else spelling(cell, self.decimal, match_case) for cell in cells]

    def respell(self, words: list[str], changes: dict[str, str]) -> Array:
        """Return the words with `changes` applied and with None for a blank. Each change gets a note."""
        for new, old in changes.items():
            self.note(f"treated {quoted(new)} as the training data's {quoted(old)}.")
        return np.array([changes.get(new, new) or None for new in words], dtype=object)

    def numbers(self, columns: list[int]) -> Array:
        """Return columns as numbers, or raise at the first cell that is not one. True counts as 1."""
        run = slice(columns[0], columns[-1] + 1) if columns else slice(0)
        adjacent = columns == list(range(len(self.names))[run])  # these need no copy
        X: Array = self.matrix[:, run] if adjacent else self.matrix.T[columns].T
        for at in np.flatnonzero(np.isinf(X).any(axis=0)).tolist():
            cells, only_truths = self.typed(columns[at]), not np.isfinite(X[:, at]).any()
            for row in np.flatnonzero(np.isinf(X[:, at])).tolist():
                if cells[row].lower() not in TRUTH or not only_truths:
                    raise self.error(row, self._no_number(cells[row], columns[at]))
                X[row, at] = TRUTH[cells[row].lower()]
        return X

    def _no_number(self, cell: str, column: int) -> str:
        advice = "Correct it, or name the column in --drop or --categorical."
        if re.fullmatch(r"[-+]?\d[\d.]*,[\d.,]+" if self.decimal != "," else r"[-+]?[\d,]*\.\d+", cell):
            advice = "Its decimal mark is unclear: use one mark throughout, and give it with --decimal."
        return f"{quoted(cell)} in column {quoted(self.names[column])} is not a finite number. {advice}"


def text_of(value: Any, decimal: str | None) -> str:
    """Return a cell of any type as the text that a file would hold. A missing value gives ""."""
    if isinstance(value, str):
        return encodable(value)
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating | Decimal):
        return str(value).removesuffix(".0").replace(".", decimal or ".")
    return encodable(str(value))


def strings(values: Any) -> Any:
    """Return an Arrow array or a sequence of strings as the cells of a column."""
    if isinstance(values, Sequence):
        return pa.chunked_array([values], pa.string())
    column = values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])
    return column if column.type == pa.string() else column.cast(pa.string())


def joined(columns: Iterable[Any]) -> Any:
    """Concatenate text columns into one column."""
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string())


@lru_cache(maxsize=4)
def _unique_names(header: tuple[str, ...]) -> tuple[list[str], dict[str, int], list[str]]:
    """Name each unnamed column by its position, and number repeated names as pandas does."""
    names, repeated = [], []
    positions: dict[str, int] = {}
    copies: dict[str, int] = {}
    for j, given in enumerate(header):
        name = base = " ".join(given.split()) or f"column {j + 1}"
        while word(name) in positions:
            copies[base] = copies.get(base, 0) + 1
            name = f"{base}.{copies[base]}"
        if name != base:
            repeated.append(name)
        names.append(name)
        positions[word(name)] = j
    return names, positions, repeated


def floats_of(cells: Any, decimal: str | None) -> Array:
    if decimal != ",":
        with suppress(pa.ArrowInvalid):  # clean cells are usual, and a cast is far faster than a regex
            return np.asarray(cells.cast(pa.float64()))
    cells = pc.replace_substring(pc.utf8_trim_whitespace(cells), "−", "-")
    missing = pc.is_in(pc.ascii_lower(cells), pa.array(MISSING, pa.string()))
    if decimal:
        mark, gap = re.escape(decimal), "[,' \xa0]" if decimal == "." else "[.' \xa0]"
        grouped = pc.match_substring_regex(cells, rf"^[+-]?[1-9]\d{{0,2}}({gap}\d{{3}})+({mark}\d*)?$")
        if pc.any(grouped).as_py():
            cells = pc.if_else(grouped, pc.replace_substring_regex(cells, gap, ""), cells)
    if decimal == ",":  # a remaining point must not be read as a decimal mark
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "!"), ",", ".")
    cells = pc.if_else(pc.match_substring_regex(cells, f"^{NUMBER}$"), cells, "inf")
    return np.asarray(pc.if_else(missing, None, cells).cast(pa.float64()))
