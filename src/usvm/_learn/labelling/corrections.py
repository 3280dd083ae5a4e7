"""Using the table from `usvm check` as a training file: each label edited in it replaces a row's label."""

import hashlib
import math
from contextlib import suppress
from functools import cache, partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import sparse

from usvm._features.pictures import as_picture, digest
from usvm._features.schema import Schema
from usvm._files.errors import FileError
from usvm._files.formats import locate, read_table, read_tables
from usvm._files.labels import NO_CLASS
from usvm._files.libsvm import pairs_of
from usvm._files.options import Options
from usvm._files.spelling import encodable, spelling, word
from usvm._files.table import LABELS, Table, strings
from usvm._files.writers import without_apostrophe
from usvm._learn.labelling.sheet import added_columns
from usvm._runtime.errors import counted
from usvm._runtime.types import Array

LABEL, GIVEN, KEY = "label", "given", "key"
_COLUMNS = {"source", LABEL, "guess", "doubt", GIVEN, KEY}
CORRECTED = " (corrected)"  # appended to the title of rows that corrections moved out of a Universum
_OPTIONS = Options(header=True, categorical=[LABEL, GIVEN, KEY])


def has_corrections(table: Table) -> bool:
    return table.positions.keys() >= _COLUMNS


def row_keys(table: Table, schema: Schema) -> Array:
    """Return two checksums for each row, joined by a hyphen, which identify the row if it moves.

    The first covers the row's features, so its duplicates share it. The second covers all its data, and still
    finds the row if a later command gives the columns other roles.
    """
    if table.names:
        found, label = schema.locate(table)
        images = [found[name] for name, kind in schema.encoded.items() if kind == "image" and name in found]
        features = [found[name] for name in schema.columns or found if name in found]
        not_data = {label, *added_columns(table)}
        data = [j for j in range(len(table.names)) if j not in not_data]
        contents = cache(partial(_contents, table))  # most columns are in both checksums
        parts = [
            [contents(j, j in images) for j in features],
            [contents(j, table.declared.get(j) == "image") for j in data],
        ]
        rows = [["\0".join(column[row] for column in part) for row in range(len(table))] for part in parts]
    else:
        rows = [[pairs_of(row, 0) for row in sparse.csr_matrix(table.matrix)]] * 2
    # The leading letter stops a spreadsheet from reading the key as a number.
    return np.array([f"k{_checksum(a)}-{_checksum(b)}" for a, b in zip(*rows, strict=True)], object)


def _checksum(row: str) -> str:
    return hashlib.sha256(encodable(row).encode()).hexdigest()[:12]


def _contents(table: Table, column: int, is_image: bool) -> list[str]:
    """Return a column's cells as strings to hash: an image by its bytes, and a number by its value."""
    if is_image:
        return [digest(as_picture(path)).hex() for path in table.paths(column)]
    numbers = table.matrix[:, column].tolist()
    return [
        repr(number) if math.isfinite(number) else cell
        for number, cell in zip(numbers, table.typed(column), strict=True)
    ]


class Corrections(NamedTuple):
    """The rows of a table from `usvm check` whose labels the user changed."""

    table: Table
    labels: list[str]  # the new label of each row

    def apply(self, tables: list[Table], schema: Schema) -> list[Array]:
        """Correct these tables' labels in place. Return a mask of the changed rows for each table."""
        keys = [[key.split("-") for key in row_keys(table, schema)] for table in tables]
        found, changed = self._by_checksum({part for own in keys for key in own for part in key}), []
        for table, own_keys in zip(tables, keys, strict=True):
            label = schema.locate(table)[1]
            corrected = [found.get(first, found.get(second)) for first, second in own_keys]
            changed.append(np.array([own is not None for own in corrected], bool))
            if changed[-1].any():
                old = [""] * len(table) if label is None else table.typed(label)
                new = [given if own is None else own for own, given in zip(corrected, old, strict=True)]
                replaced = dict(compress(zip(table.places, old, strict=True), changed[-1]))
                table.uncorrected = replaced | table.uncorrected
                table.marks_strangers = NO_CLASS not in map(word, old) or table.marks_strangers
                table.cells[LABELS if label is None else label] = strings(new)
        self.table.note(f"replaced {counted(sum(map(np.count_nonzero, changed)), 'label')}.")
        return changed

    def _by_checksum(self, present: set[str]) -> dict[str, str]:
        """Return the new labels, each under the first of its row's checksums that is `present`."""
        labels: dict[str, str] = {}
        for row, key in enumerate(self.table.typed(self.table.positions[KEY])):
            if not (matches := [part for part in key.split("-") if part in present]):
                problem = "corrects a row that is in none of the other files."
                raise self.table.error(row, f"{problem} Was that row changed, or its file left out?")
            if labels.setdefault(matches[0], self.labels[row]) != self.labels[row]:
                problem = "is a duplicate of an earlier row, but has a different label."
                raise self.table.error(row, f"{problem} Give both the same label.")
        return labels


def read_corrections(name: str) -> Corrections | None:
    """Read a file's corrections. Return None if the file is not a table from `usvm check`."""
    head = None
    with suppress(FileError):  # the file may still be readable with the user's options
        head = next(read_tables(name, _OPTIONS)) if locate(name)[0].is_file() else None
    if head is None or not has_corrections(head):
        return None
    table = read_table(name, _OPTIONS)
    new, old = (list(map(without_apostrophe, table.typed(table.positions[own]))) for own in (LABEL, GIVEN))
    rows = [row for row in range(len(table)) if spelling(new[row]) != spelling(old[row])]
    return Corrections(table.take(np.array(rows, int)), [new[row] for row in rows])
