"""Finding duplicate rows, so that no row is tested while its duplicate is in the training set.

Equal rows are found in any data. Near-duplicates are looked for only in texts, images and their embeddings,
because in other numeric data they cannot be distinguished from tight clusters.
"""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import pdist

from usvm._features.steps import steps_of
from usvm._features.table import (
    TablePreprocessor,
    encoders_of,
    needed_preprocessor,
    parser_in,
    with_built_in_encoders,
)
from usvm._features.tfidf import words_of
from usvm._learn.encoding import Encoding, is_own, parsed
from usvm._learn.task.averages import refuse_averages
from usvm._learn.task.examples import Examples
from usvm._learn.task.near import far_closer, near_copies
from usvm._learn.task.task import Task, first_linked
from usvm._runtime.errors import InputError
from usvm._runtime.rows import row_hashes
from usvm._runtime.types import Array, RawRows, Rows, canonical, is_finite, is_sparse
from usvm._solver.kernels.features import squared_norms, stack

_CHANCE = 0.2  # equal rows are coincidences if independent columns would give this share of them
_VARIED = 20  # a column with fewer distinct values than this is coarse
_SURE = 4  # standard errors, for a difference to be significant
_COMPARED = 1000  # the most rows, and columns, for which all pairs of rows are compared
_RECURRING = 5  # values that occur more often than this on average are categories, and identify no case
_FEWEST_MEASURED = 3  # numeric columns needed so that two cases will not agree by chance
_WIDE = 100  # with this many columns or more, rows of unit length are assumed to be embeddings
_ITEM_WEIGHT = 5.0  # the weight of a text or an image in a distance; other columns have weight 1


@dataclass(frozen=True)
class ContentReader:
    """Holds what is needed to compare rows by their content."""

    preprocessor: Any  # if it is usvm's, it parses the rows, so that ids and spellings hide no duplicate
    items: Encoding | None  # the encoding of the texts and images, if there are any

    @classmethod
    def of(cls, preprocessor: Any, items: Encoding | None, task: Task) -> Self:
        """`items` is the task's own encoding, if that has texts or images."""
        if preprocessor is None or is_own(preprocessor):
            return cls(preprocessor, items)
        own, X = next(iter(steps_of(preprocessor)), None), task.labelled.X
        # The user's preprocessor may read a file or a cell that usvm cannot, or not need it.
        with suppress(InputError), warnings.catch_warnings(action="ignore"):
            if not is_own(own):
                own = with_built_in_encoders(X) if needed_preprocessor(X) else None
            if encoders_of(own):
                for rows in task.sets:
                    parsed(own, rows)
                return cls(own, Encoding.fit(own, task.labelled, task.pile))
        return cls(None, None)


def with_copies_grouped(task: Task, reader: ContentReader, among_strangers: bool) -> Task:
    """Find and group duplicates. Labelled rows are searched alone, so no other set affects their splits."""
    if task.validation is None:
        refuse_averages(task, reader.preprocessor)
    size, end = len(task.labelled), sum(map(len, task.of_classes))
    copies = np.arange(sum(map(len, task.sets)))
    copies[:size] = _originals([task.labelled], reader)
    if end > size:
        copies[size:end] = copies[_originals(task.of_classes, reader, first=size)[size:]]
    if among_strangers and task.of_no_class:
        found = _originals(task.of_no_class, reader)
        copies[end : end + len(found)] = end + found
    return task.with_copies(copies)


def distinct_pile(
    pile: Examples, of_classes: Sequence[Examples], of_no_class: Sequence[Examples], reader: ContentReader
) -> tuple[Examples, dict[Any, float]]:
    """Merge the pile's duplicates, summing their weights.

    Duplicates of the other sets' rows are removed, since any of those rows may be held out. Also return the
    removed weight for each class, or under None for no class. Here near-duplicates count in numeric data too,
    since removing a row that is merely close to a labelled row costs little.
    """
    content = _Content.of([*of_classes, *of_no_class, pile], reader)
    originals = content.originals()
    first = len(originals) - len(pile)
    distinct, original_of = np.unique(originals), np.arange(len(originals))
    points = _standardised(content.numbers) if content.points is None else content.points
    if content.points is not None or (points.shape[1] and not content.codes):
        near = far_closer(points[distinct], distinct >= first)
        original_of[distinct[distinct >= first][near >= 0]] = distinct[near[near >= 0]]
        originals = original_of[originals]
    rows, places = np.unique(originals[first:], return_inverse=True)
    times = np.bincount(places, pile.weights)
    is_kept, copied = rows >= first, defaultdict[Any, float](float)
    labels = [label for labelled in of_classes for label in labelled.y.tolist()]
    for row, weight in zip(rows[~is_kept].tolist(), times[~is_kept].tolist(), strict=True):
        copied[labels[row] if row < len(labels) else None] += weight
    return replace(pile.take(rows[is_kept] - first), weights=times[is_kept]), dict(copied)


def _originals(sets: Sequence[Examples], reader: ContentReader, first: int = 0) -> Array:
    """For each row of the sets, return the index of its first duplicate, or its own index.

    Only the rows from `first` on are used to test whether the data has near-duplicates.
    """
    content = _Content.of(sets, reader)
    originals = content.originals()
    own, near = np.arange(len(originals)), None
    distinct = np.flatnonzero(originals == own)
    if content.points is not None:
        labels = np.concatenate([rows.y.astype(object) for rows in sets])
        classes = pd.factorize(labels, use_na_sentinel=False)[0]
        judged = np.searchsorted(distinct, np.unique(originals[first:]))
        near = near_copies(content.points[distinct], classes[distinct], judged)
    if near is not None:
        return first_linked(len(own), np.hstack([[own, originals], distinct[near]]))
    are_copies = _exceed_chance(content, originals)
    if first:  # the earlier rows show how often rows are equal by chance, even with correlated columns
        are_copies = are_copies and not content.is_crowded(first)
        are_copies = are_copies or _exceed_repeats(content, originals, first)
    return originals if are_copies else own


def _exceed_chance(content: "_Content", originals: Array) -> bool:
    """Whether more rows are equal than chance explains. In a few coarse columns, distinct cases coincide."""
    sizes = np.unique(originals, return_counts=True)[1]
    if len(sizes) in (1, len(originals)):
        return False
    observed, expected = _share_of_equal_pairs(sizes), 1.0
    for counts in content.value_counts():
        expected *= _share_of_equal_pairs(counts)
        # Rows that agree in a varied column, such as a text, would not agree in all the others by chance.
        gives_the_row = len(counts) >= _VARIED and len(sizes) - len(counts) <= np.sum(counts > 1) / 10
        if gives_the_row or expected < _CHANCE * observed:
            return True
    # Chance would leave some rows unique. It would not repeat every row twice, or three times.
    return bool(
        len(sizes) >= _VARIED and expected < observed and np.gcd.reduce(sizes) == np.median(sizes) > 1
    )


def _exceed_repeats(content: "_Content", originals: Array, first: int) -> bool:
    """Whether rows from `first` on match earlier rows clearly more often than those match each other.

    That is no evidence if the earlier rows cover half of all possible rows, as in a factorial design.
    """
    sizes = np.bincount(originals[:first])
    is_repeat = np.append(sizes[originals[:first]] > 1, originals[first:] < first)
    excess = is_repeat[first:].mean() - is_repeat[:first].mean()
    error = is_repeat.std() * math.sqrt(1 / first + 1 / (len(originals) - first))
    n_distinct = int(np.count_nonzero(sizes))
    return bool(excess > _SURE * error) and math.prod(map(len, content.value_counts())) > 2 * n_distinct


def _share_of_equal_pairs(counts: Array) -> float:
    total = float(counts.sum())
    return float(counts @ (counts - 1.0)) / (total * (total - 1))


@dataclass(frozen=True, eq=False)
class _Content:
    """The cells of several sets of rows, concatenated, in a form that can be compared."""

    numbers: Rows  # the numeric columns, with missing values replaced by the median
    codes: list[Array]  # each other column as integer codes, equal for equal cells
    points: Rows | None = None  # the vectors to search for near-duplicates, if there are texts or images

    @classmethod
    def of(cls, sets: Sequence[Examples], reader: ContentReader) -> Self:
        sets = [rows for rows in sets if len(rows)]
        items, parser = reader.items, parser_in(reader.preprocessor)
        tables = [_table(parsed(reader.preprocessor, rows), items is not None) for rows in sets]
        if any(map(is_sparse, tables)) or not any(isinstance(table, pd.DataFrame) for table in tables):
            return cls._of_table(_finite(stack(list(map(canonical, tables)))), [])
        positions = parser.used if parser else range(tables[0].shape[1])
        frames = [pd.DataFrame(table).set_axis(positions, axis=1) for table in tables]
        frame = pd.concat(frames, ignore_index=True).infer_objects()
        encoders = encoders_of(items.preprocessor) if items else {}
        others = [j for j in positions if j in encoders or frame[j].dtype.kind not in "biuf"]
        numbers = _finite(frame.drop(columns=others).to_numpy(float, na_value=np.nan))
        codes = {j: _codes(list(map(_key, frame[j]))) for j in others if j not in encoders}
        if items is None:
            return cls._of_table(numbers, list(codes.values()))
        encoded = stack([items(rows).X for rows in sets])
        weights = np.ones(encoded.shape[1])
        for j, encoder in encoders.items():
            own = _features_of(items.preprocessor, j)
            is_text = encoder.kind == "text"
            codes[j] = _codes(
                [words_of(str(cell)) for cell in frame[j]] if is_text else row_hashes(encoded[:, own])
            )
            if codes[j].max() + 1 >= len(frame) / _RECURRING:
                weights[own] = _ITEM_WEIGHT
        points = canonical(encoded @ sparse.diags(weights)) if (weights > 1).any() else None
        return cls(numbers, list(codes.values()), points)

    @classmethod
    def _of_table(cls, numbers: Rows, codes: list[Array]) -> Self:
        size, width = numbers.shape
        if width >= _WIDE:
            are_vectors = not codes and np.allclose(squared_norms(numbers), 1, atol=1e-3)  # as from encoders
            return cls(numbers, codes, numbers if are_vectors else None)
        # A case that was logged again has the same measurements, with a different date or run number.
        dense = numbers.toarray() if is_sparse(numbers) else numbers
        n_values = 1 + np.count_nonzero(np.diff(np.sort(dense, axis=0), axis=0), axis=0)
        recurs = (size / _RECURRING <= n_values) & (n_values <= size * 2 / 3)
        if recurs.sum() >= max(_FEWEST_MEASURED, (width + len(codes)) * 2 / 3):
            return cls(dense[:, recurs], [])
        return cls(numbers, codes)

    def originals(self) -> Array:
        """For each row, return the index of the first row that equals it."""
        first: dict[tuple[int, ...], int] = {}
        keys = zip(row_hashes(self.numbers), *(codes.tolist() for codes in self.codes), strict=True)
        return np.array([first.setdefault(key, number) for number, key in enumerate(keys)])

    def is_crowded(self, size: int) -> bool:
        """Whether rows are so densely packed that equal rows are likely to be coincidences.

        True if all columns are coarse and, among the first `size` rows, more pairs differ in exactly one
        column than are equal. With one-hot encoding a different category changes two columns, so pairs that
        differ in two columns are counted instead if they outnumber those that differ in three.
        """
        numbers = self.numbers[:size][:_COMPARED]
        if numbers.shape[1] > _COMPARED or any(len(counts) >= _VARIED for counts in self.value_counts()):
            return False
        dense = numbers.toarray() if is_sparse(numbers) else numbers
        cells = np.column_stack([dense, *(codes[: len(dense)] for codes in self.codes)])
        n_pairs = np.bincount(np.round(pdist(cells, "hamming") * cells.shape[1]).astype(int), minlength=4)
        return bool(0 < n_pairs[0] < n_pairs[2 if n_pairs[2] > n_pairs[3] else 1])

    def value_counts(self) -> Iterator[Array]:
        """Yield the counts of each column's distinct values."""
        yield from map(np.bincount, self.codes)
        X = self.numbers
        if not is_sparse(X):
            yield from (np.unique(column, return_counts=True)[1] for column in X.T)
            return
        order = np.argsort(X.indices, kind="stable")
        for values in np.split(X.data[order], np.flatnonzero(np.diff(X.indices[order])) + 1):
            yield np.append(np.unique(values, return_counts=True)[1], X.shape[0] - len(values))


def _standardised(numbers: Rows) -> Rows:
    """Standardise dense, narrow rows. Wide rows (pixels, spectra, embeddings) already share one unit."""
    if is_sparse(numbers) or numbers.shape[1] >= _WIDE:
        return numbers
    numbers = numbers / np.abs(numbers).max(axis=0, initial=1e-300)  # so that no square overflows
    low, high = np.quantile(numbers, [0.01, 0.99], axis=0)  # an outlier must not set its column's scale
    spread = numbers.clip(low, high).std(axis=0)
    return np.asarray(numbers / np.maximum(np.where(high > low, spread, numbers.std(axis=0)), 1e-12))


def _features_of(preprocessor: Any, column: int) -> Array | slice:
    """The positions of the features that come from a column."""
    if isinstance(preprocessor, TablePreprocessor):
        return preprocessor.columns_.features_by_column()[column]
    return slice(None)


def _key(cell: Any) -> Any:
    return cell.tobytes() if hasattr(cell, "tobytes") else str(cell)


def _codes(keys: list[Any]) -> Array:
    return np.asarray(pd.factorize(np.array(keys, dtype=object))[0])


def _table(X: RawRows, has_items: bool) -> Any:
    """Return numeric rows as an array or a sparse matrix, and any other rows as a data frame."""
    if is_sparse(X) or isinstance(X, pd.DataFrame):
        return X
    is_table = getattr(X, "ndim", 0) == 2 or (isinstance(X, list) and isinstance(X[0], list | tuple))
    if is_table or not has_items:
        try:
            values = np.asarray(X, dtype=object if isinstance(X, list) else None).reshape(len(X), -1)
        except ValueError:  # items of several shapes
            return _table(list(X), True)
        return values if values.dtype.kind in "biuf" else pd.DataFrame(values)
    return pd.DataFrame(np.fromiter(X, object))


def _finite(numbers: Any) -> Rows:
    rows = canonical(numbers)
    if is_finite(rows):
        return rows
    if is_sparse(rows):
        return canonical(
            sparse.csr_matrix(
                (np.nan_to_num(rows.data, posinf=0, neginf=0), rows.indices, rows.indptr), rows.shape
            )
        )
    gapped = pd.DataFrame(rows).where(np.isfinite(rows))
    return canonical(gapped.fillna(gapped.median()).fillna(0).to_numpy())
