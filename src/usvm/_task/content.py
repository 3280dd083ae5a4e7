"""What rows hold, in the form in which their copies are looked for. No label has a part in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from usvm._features.guessing import guessed_encoders
from usvm._features.table import encoders_of
from usvm._features.tfidf import words_of
from usvm._kernels.features import spread, stack
from usvm._types import Array, RawRows, Rows, canonical, is_finite, is_sparse

_WIDE = 100  # columns, from which they are pixels, a spectrum or an embedding, and all in one unit
_ITEM_WEIGHT = 5.0  # in a distance, of a text or an image against all the other columns


@dataclass(frozen=True, eq=False)
class Content:
    numbers: Rows  # the numeric columns, with 0 for a gap
    codes: list[Array]  # for each other column, a number that its equal cells share
    items: dict[int, Rows]  # for those of them that hold texts or images, their vectors

    @classmethod
    def of(cls, parts: Sequence[RawRows], preprocessor: Any) -> Self:
        """The parts' rows, one after another. Texts and images go through the preprocessor's encoders."""
        encoders = encoders_of(preprocessor)
        tables = [_table(part, bool(encoders)) for part in parts]
        if not any(isinstance(table, pd.DataFrame) for table in tables):
            return cls(_finite(stack(tables)), [], {})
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
        if numbers.shape[1] < _WIDE:
            numbers = numbers.toarray() if is_sparse(numbers) else numbers
            numbers = numbers / np.abs(numbers).max(axis=0, initial=1e-300)  # so that no square overflows
            numbers /= np.maximum(numbers.std(axis=0), 1e-12)
        blocks: list[Any] = [numbers]
        for place, codes in enumerate(self.codes):
            if place not in self.items:
                blocks.append(sparse.csr_matrix((np.ones(size), (np.arange(size), codes))))
        plain = (sum(map(spread, blocks)) or 1.0) if self.items else 1.0
        for vectors in self.items.values():
            blocks.append(vectors * (_ITEM_WEIGHT * np.sqrt(plain / (spread(vectors) or 1.0))))
        blocks = [block for block in blocks if block.shape[1]] or blocks
        return canonical(
            blocks[0] if len(blocks) == 1 else sparse.hstack(list(map(sparse.csr_matrix, blocks)))
        )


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
    return rows if is_sparse(rows) or is_finite(rows) else np.where(np.isfinite(rows), rows, 0)


def _hashes(X: Rows) -> list[int]:
    """Equal for equal rows, within one process."""
    if is_sparse(X):
        return [hash((X.indices[a:b].tobytes(), X.data[a:b].tobytes())) for a, b in pairwise(X.indptr)]
    return [hash((row + 0.0).tobytes()) for row in X]  # −0.0 becomes 0.0
