"""Detecting columns that identify a case or give away the label, instead of measuring something.

Throughout, `classes` holds each row's class as an integer from 0, and −1 for a row with no class.
"""

import re
from collections.abc import Collection
from itertools import compress

import numpy as np

from usvm._features.units import is_date, numbers_in
from usvm._files.errors import FileError
from usvm._files.spelling import LABEL_NAMES
from usvm._files.table import Role, Table
from usvm._runtime.errors import listed, quoted
from usvm._runtime.types import Array

MIN_ROWS = 20  # with fewer rows, a column can show any pattern by chance
MAX_CELLS = 2**18  # in a larger table, only a sample of the rows is searched
_SLIPS = 0.1  # a column still gives away the label if it makes this share of the errors of guessing
_FEWEST_MARKED = 5  # the fewest rows needed with a value, and the fewest without it
_FEWEST_OUTSIDE = 15  # rows outside the largest class; with fewer, only its name can identify a copy
_BEYOND_CHANCE = 75  # rows outside the largest class; with this many, even a strong feature makes an error
_SPREAD = 1.2  # the limit on the range of row numbers divided by their count, allowing for deleted rows
_MOST_IDS = 2  # columns of row numbers; if there are more, they are ranks or the levels of a design
_MEASURE = re.compile(
    r"(?i)(?<![a-z])(rank(ing)?|place|position|percentile|score|age|year|week|day)s?(?![a-z])"
)
_FEW_VISITS = 10  # rows per value on average, above which an id may be a category, such as a shop's id


class TellingOrderError(FileError):
    """A column gives away the label, but may only show when each row was collected."""


def label_copies(table: Table, columns: list[int], classes: Array) -> list[int]:
    """Return the columns whose values correspond one-to-one to the classes.

    In a small table a strong feature can do that by chance. Such a feature is recognised because another
    column has the same set of values, as happens among many yes/no answers.
    """
    rows = np.flatnonzero(classes >= 0)
    _, firsts, codes, sizes = np.unique(classes[rows], True, True, True)
    n_outside = len(rows) - sizes.max(initial=0)
    if len(rows) < max(MIN_ROWS, 1.5 * len(sizes)) or n_outside < _FEWEST_MARKED:
        return []
    some = np.linspace(0, len(rows) - 1, 100).astype(int)  # these rule out most columns of numbers at once
    own, first = table.matrix[rows[some]], table.matrix[rows[firsts[codes[some]]]]
    is_possible = ((own == first) | (np.isnan(own) & np.isnan(first))).all(axis=0)
    is_possible &= np.isinf(own).any(axis=0) | (table.matrix[rows[firsts]] != own[0]).any(axis=0)

    def follows_label(column: int) -> bool:
        words = table.words(column, match_case=False)[rows]
        return (words == words[firsts[codes]]).all() and len(set(words[firsts])) == len(sizes)

    def values_of(column: int) -> set[str]:
        return set(table.words(column, match_case=False)[rows]) - {None}

    def is_copy(column: int) -> bool:
        name = table.names[column].lower()
        if n_outside >= _BEYOND_CHANCE or any(label in name for label in LABEL_NAMES if label != "y"):
            return True
        others = (values_of(j) for j in columns if j not in following)
        return n_outside >= _FEWEST_OUTSIDE and values_of(column) not in others

    following = [j for j in columns if is_possible[j] and follows_label(j)]
    return list(filter(is_copy, following))


def row_numbers(table: Table, columns: list[int]) -> list[int]:
    """Return the columns that hold nearly every whole number of a range once, in any order.

    Ranks and years do that too. They are excluded by their names, or because there are several such columns.
    """
    n = len(table)
    if n < MIN_ROWS:
        return []
    is_possible = _are_whole_and_unique(table.matrix[:MIN_ROWS].T[columns], share=0.75)
    found = [
        j
        for j in compress(columns, is_possible)
        if _are_whole_and_unique(table.matrix[:, j]) and np.ptp(table.matrix[:, j]) < _SPREAD * n
    ]
    return [j for j in found if len(found) <= _MOST_IDS and not _MEASURE.search(table.names[j])]


def repeated_id(table: Table, named: Collection[int], varied: Collection[int], classes: Array) -> int | None:
    """Return the column that groups rows by case, such as by patient. Of several, return the coarsest.

    The `named` columns are known to be ids. The `varied` ones only look like ids, or may be categories such
    as a product id, so they must have many values, each with one label.
    """
    rows, counts = np.flatnonzero(classes >= 0), {}
    for j in sorted({*named, *varied}):
        words, numbers = table.words(j, match_case=False)[rows], table.matrix[rows, j]
        is_given = words.astype(bool)
        ids, labels = np.unique(words[is_given].astype(str), return_inverse=True)[1], classes[rows][is_given]
        n_ids = ids.max(initial=-1) + 1
        if n_ids == len(ids) or (numbers[np.isfinite(numbers)] % 1).any():
            continue
        ids_of_class = np.unique(np.unique([labels, ids], axis=1)[0], return_counts=True)[1]
        has_one_label = bool(_values_give_label(ids, labels))
        has_many = n_ids >= max(MIN_ROWS // 2, len(ids) / _FEW_VISITS)
        is_case = (has_one_label or has_many) if j in named else (has_one_label and has_many)
        if is_case and np.median(ids_of_class) >= 2:
            counts[j] = n_ids
    return min(counts, key=counts.__getitem__, default=None)


def telling_columns(table: Table, roles: dict[int, Role], units: dict[int, str], classes: Array) -> list[int]:
    """Return the columns that almost give away the label. Only the user knows whether they are leaks."""
    numeric = [j for j, role in roles.items() if role == "feature"]
    columns = numeric + [j for j, role in roles.items() if role == "category"]
    rows = np.flatnonzero(classes >= 0)
    if len(rows) < MIN_ROWS or not columns or not np.ptp(classes[rows]):
        return []
    rows = np.random.default_rng(0).choice(rows, min(len(rows), _sample_size(columns)), replace=False)
    sample, classes = table.take(rows), classes[rows]
    for j in units.keys() & numeric:
        sample.matrix[:, j] = numbers_in(sample, j, units[j], is_lenient=True)
    codes = (sample.distinct(j)[1] for j in columns[len(numeric) :])
    values = np.vstack([sample.matrix.T[numeric], *codes])
    is_telling = _mark_classes(values, classes) | _values_give_label(values, classes)
    is_telling[: len(numeric)] |= _ranges_give_label(values[: len(numeric)], classes)
    return sorted(np.array(columns)[is_telling].tolist())


def refuse_telling_order(
    table: Table, telling: list[int], roles: dict[int, Role], units: dict[int, str]
) -> None:
    """Raise an error if a serial number or a date gives away the label and the rows are sorted by it.

    If the classes were collected one after another, every new row would be given the last class. But the
    table may equally be sorted by a dose or a date of birth. In a table with a text or an image, such a date
    is not an error, because the choice of views leaves it out.
    """
    features = [role for role in roles.values() if role in ("feature", "category", "text", "image")]
    for j in telling if len(features) > 1 else ():
        if j not in units:
            is_order = bool(_are_sorted(table.matrix[:, j]) & _are_whole_and_unique(table.matrix[:, j]))
        elif is_date(units[j]) and not {"text", "image"} & set(features):
            seconds = numbers_in(table, j, units[j])
            steps = np.diff(seconds[~np.isnan(seconds)])
            is_order = bool((steps >= 0).all() or (steps <= 0).all())
        else:
            continue
        if is_order:
            drop, keep = (
                ("TablePreprocessor(drop=...)", "keep=") if table.is_callers else ("--drop", "--keep")
            )
            raise TellingOrderError(
                table.path,
                f"{quoted(table.names[j])} predicts the label almost perfectly, but may only reflect the "
                f"order in which the rows were collected. If so, name it in {drop}. If it is a real "
                f"feature, name it in {keep}.",
            )


def note_leaks(table: Table, roles: dict[int, Role], telling: list[int]) -> None:
    """Add notes about the features that may be row numbers, or that may leak the label."""
    numeric = np.array([j for j, role in roles.items() if role == "feature"], dtype=int)
    numbering: list[int] = []
    if len(table) >= MIN_ROWS and len(numeric):
        values = table.matrix[: _sample_size(numeric)].T[numeric]
        is_first_id = (numeric == 0) & _are_whole_and_unique(values[0])
        numbering = numeric[_are_sorted(values) | is_first_id].tolist()
    if names := listed(table.names[j] for j in numbering):
        table.note(f"kept {names}, but it may be only a row number. If so, name it in --id.")
    if names := listed(table.names[j] for j in telling if j not in numbering):
        advice = (
            "If it would not be known at prediction time, name it in --drop. If it identifies cases, such "
            "as patients, name it in --groups."
        )
        table.note(f"kept {names}, but it predicts the label almost perfectly. {advice}")


def _sample_size(columns: Collection[int]) -> int:
    return max(1000, MAX_CELLS // len(columns))


def _are_sorted(values: Array) -> Array:
    """Whether each column is in order, with no ties."""
    earlier, later = values[..., :-1], values[..., 1:]
    return np.asarray((earlier < later).all(axis=-1) | (earlier > later).all(axis=-1))


def _are_whole_and_unique(values: Array, share: float = 0.9) -> Array:
    """Whether each column holds whole numbers, with more distinct values than this share of its rows."""
    ranked = np.sort(values)
    n_different = (ranked[..., :-1] < ranked[..., 1:]).sum(axis=-1) + 1
    return np.asarray((values == values.round()).all(axis=-1) & (n_different > share * values.shape[-1]))


def _values_give_label(values: Array, classes: Array) -> Array:
    """For each column, whether many rows repeat a value, and almost all have that value's commonest class."""
    order = np.lexsort((np.broadcast_to(classes, values.shape), values))
    ranked, labels = np.take_along_axis(values, order, axis=-1), classes[order]
    is_new_value = np.ones(values.shape, bool)
    is_new_value[..., 1:] = (ranked[..., 1:] != ranked[..., :-1]) & ~np.isnan(ranked[..., :-1])
    starts = np.flatnonzero(is_new_value | (np.diff(labels, prepend=-1) != 0))  # of (value, class) runs
    sizes, firsts = np.diff(starts, append=values.size), np.flatnonzero(is_new_value.ravel()[starts])
    n = len(classes)
    n_right = np.bincount(starts[firsts] // n, np.maximum.reduceat(sizes, firsts)).reshape(values.shape[:-1])
    n_repeats, guessing = n - is_new_value.sum(axis=-1), 1 - np.bincount(classes).max() / n
    is_informed = (n_repeats >= n / 3) & (guessing * n_repeats >= _FEWEST_MARKED)
    return np.asarray(is_informed & (n - n_right <= _SLIPS * guessing * n_repeats))


def _ranges_give_label(values: Array, classes: Array) -> Array:
    """For each column, whether the class seldom changes in sorted order. A misplaced row changes it twice."""
    n, count = len(classes), len(np.unique(classes))
    changes = np.count_nonzero(np.diff(classes[values.argsort(axis=1, kind="stable")], axis=1), axis=1)
    by_chance = n * (1 - np.square(np.bincount(classes) / n).sum())
    is_informed = by_chance >= 2 * _FEWEST_MARKED and n >= 3 * count
    return np.asarray((changes - (count - 1) <= _SLIPS / 2 * by_chance) & is_informed)


def _mark_classes(values: Array, classes: Array) -> Array:
    """For each column, whether NaN, 0 or another value fills some classes and is rare in the others."""
    order = np.argsort(classes, kind="stable")
    starts, sizes = np.unique(classes[order], return_index=True, return_counts=True)[1:]
    found, ordered = np.zeros(len(values), bool), values[:, order]
    for marked in np.isnan(ordered), ordered == 0, *(ordered == values[:, [row]] for row in range(3)):
        counts = np.add.reduceat(marked, starts, axis=1, dtype=int)
        fewer = np.minimum(counts.sum(axis=1), len(classes) - counts.sum(axis=1))
        found |= (fewer >= _FEWEST_MARKED) & (
            np.minimum(counts, sizes - counts).sum(axis=1) <= _SLIPS / 2 * fewer
        )
    return found & (len(classes) >= 3 * len(sizes))
