"""What rows hold, in the form in which their copies are looked for. No label has a part in it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from usvm._errors import InputError
from usvm._features.guessing import guessed_encoders
from usvm._features.table import encoders_of
from usvm._features.tfidf import words_of
from usvm._kernels.features import spread, stack
from usvm._types import Array, RawRows, Rows, canonical, is_finite, is_sparse

_WIDE = 100  # columns, from which they may be pixels, a spectrum or an embedding, and all in one unit
_DOMINANT = 0.1  # of their variance: one column that has as much is in a unit of its own
# In a distance, against all the other columns: a text or an image, and measurements that recur exactly.
_ITEM_WEIGHT, _MEASURED_WEIGHT = 5.0, 30.0
_FLAG_STEP = 2 * np.arcsinh(1)  # what `_evened` makes of the step from 0 to 1
_RECURRING = 5  # times on average, above which a column's values are categories and tell no case
_FEWEST_MEASURED = 3  # numeric columns, in which two cases will not agree by chance


@dataclass(frozen=True, eq=False)
class Content:
    numbers: Rows  # the numeric columns, with the median for a gap
    codes: list[Array]  # for each other column, a number that its equal cells share
    items: dict[int, Rows]  # for those of them that hold texts or images, their vectors

    @classmethod
    def of(cls, parts: Sequence[RawRows], preprocessor: Any) -> Self:
        """The parts' rows, one after another. Texts and images go through the preprocessor's encoders."""
        encoders = encoders_of(preprocessor)
        tables = [_table(part, bool(encoders)) for part in parts]
        if any(map(is_sparse, tables)) or not any(isinstance(table, pd.DataFrame) for table in tables):
            return cls(_finite(stack(list(map(canonical, tables)))), [], {})
        frames = [pd.DataFrame(table).set_axis(range(table.shape[1]), axis=1) for table in tables]
        frame = pd.concat(frames, ignore_index=True).infer_objects()
        if not getattr(preprocessor, "ignores_labels", False):  # one of usvm's own has said all
            encoders = encoders or guessed_encoders(frame)
        others = [j for j, dtype in enumerate(frame.dtypes) if j in encoders or dtype.kind not in "biuf"]
        codes, items = [], {}
        for place, j in enumerate(others):
            cells = frame[j].tolist()
            keys: list[Any] = [cell.tobytes() if hasattr(cell, "tobytes") else str(cell) for cell in cells]
            if j in encoders:
                with suppress(InputError):  # the user's preprocessor may read such a file, or not need it
                    items[place] = canonical(clone(encoders[j]).fit_transform(cells))
                    keys = list(map(words_of, keys)) if encoders[j].kind == "text" else _hashes(items[place])
            codes.append(pd.factorize(np.array(keys, dtype=object))[0])
        numbers = frame.drop(columns=others).to_numpy(float, na_value=np.nan)
        return cls(_finite(numbers), codes, items)

    def originals(self) -> Array:
        """For each row, the number of the first that equals it."""
        first: dict[tuple[int, ...], int] = {}
        keys = zip(_hashes(self.numbers), *(codes.tolist() for codes in self.codes), strict=True)
        return np.array([first.setdefault(key, number) for number, key in enumerate(keys)])

    def value_counts(self) -> Iterator[Array]:
        """How often each value occurs, column by column."""
        yield from map(np.bincount, self.codes)
        X = self.numbers
        if not is_sparse(X):
            yield from (np.unique(column, return_counts=True)[1] for column in X.T)
            return
        order = np.argsort(X.indices, kind="stable")
        for values in np.split(X.data[order], np.flatnonzero(np.diff(X.indices[order])) + 1):
            yield np.append(np.unique(values, return_counts=True)[1], X.shape[0] - len(values))

    def points(self) -> Rows:
        """The rows as points, between which distances are measured."""
        size, numbers = self.numbers.shape[0], self.numbers
        blocks: list[Any] = []
        telling: list[tuple[Rows, float]] = []  # what tells one case from another, and its weight
        if not _in_one_unit(numbers, is_flag := _are_flags(numbers)):
            if is_flag.sum() >= _WIDE:  # too many to make dense
                blocks, numbers = [numbers[:, is_flag] * _FLAG_STEP], numbers[:, ~is_flag]
            numbers, n_values = _evened(numbers.toarray() if is_sparse(numbers) else numbers)
            # Measurements that recur a few times, as those of a row that was logged again with another date.
            recur = (size / _RECURRING <= n_values) & (n_values <= size * 2 / 3)
            if not self.items and recur.sum() >= max(
                _FEWEST_MEASURED, (len(recur) + len(self.codes)) * 2 / 3
            ):
                numbers, telling = numbers[:, ~recur], [(numbers[:, recur], _MEASURED_WEIGHT)]
        blocks.append(numbers)
        for place, codes in enumerate(self.codes):
            if place not in self.items:
                blocks.append(sparse.csr_matrix((np.ones(size), (np.arange(size), codes))))
            elif codes.max() + 1 < size / _RECURRING:
                blocks.append(_with_spread(self.items[place], 1))
            else:
                telling.append((self.items[place], _ITEM_WEIGHT))
        if telling:
            plain = sum(map(spread, blocks)) or 1.0
            blocks += [_with_spread(block, weight**2 * plain) for block, weight in telling]
        blocks = [block for block in blocks if block.shape[1]] or blocks
        return canonical(
            blocks[0] if len(blocks) == 1 else sparse.hstack(list(map(sparse.csr_matrix, blocks)))
        )


def _are_flags(X: Rows) -> Array:
    """Whether each column holds 0 and 1 alone."""
    if is_sparse(X):
        is_flag = np.ones(X.shape[1], bool)
        is_flag[X.indices[(X.data != 0) & (X.data != 1)]] = False
        return is_flag
    return np.asarray(((X == 0) | (X == 1)).all(axis=0))


def _in_one_unit(X: Rows, is_flag: Array) -> bool:
    if np.sum(~is_flag) < _WIDE:
        return False
    if is_sparse(X):
        return True
    with np.errstate(over="ignore", invalid="ignore"):
        variances = X.var(axis=0)
        return bool(variances.max() < _DOMINANT * variances.sum())


def _evened(X: Array) -> tuple[Array, Array]:
    """The columns in like units, with long tails drawn in; and each one's number of distinct values."""
    X = X / np.abs(X).max(axis=0, initial=1e-300)  # so that no difference overflows
    n_values = np.zeros(X.shape[1], int)
    for j, values in enumerate(map(np.unique, X.T)):
        n_values[j], quarter = len(values), len(values) // 4
        width = max(values[-1 - quarter] - values[quarter], 1e-300)
        X[:, j] = np.arcsinh(2 * (X[:, j] - (values[-1 - quarter] + values[quarter]) / 2) / width)
    return X, n_values


def _with_spread(X: Rows, wanted: float) -> Any:
    return X * np.sqrt(wanted / (spread(X) or 1.0))


def _table(X: RawRows, has_items: bool) -> Any:
    """Numbers as an array or a sparse matrix, and anything else as a data frame."""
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


def _hashes(X: Rows) -> list[int]:
    """Equal for equal rows, within one process."""
    if is_sparse(X):
        return [hash((X.indices[a:b].tobytes(), X.data[a:b].tobytes())) for a, b in pairwise(X.indptr)]
    return [hash((row + 0.0).tobytes()) for row in X]  # −0.0 becomes 0.0
