"""Turning the caller's raw rows into numbers. Each row is encoded only once."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from threading import RLock
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone

from usvm._learn.task.examples import Examples, Origin
from usvm._runtime.memo import Memo
from usvm._runtime.rows import as_rows, as_rows_like, concatenated
from usvm._runtime.types import Array, RawRows, Rows, canonical, is_sparse
from usvm._solver.kernels.distances import median_distance
from usvm._solver.kernels.features import stack

if TYPE_CHECKING:
    from usvm._learn.pile.sorting import Sorter

_LOCK = RLock()  # so that two threads do not encode the same rows
_REACH = 100  # how far a pile's values may exceed the labelled ones, in median distances between rows


class FeatureMap(NamedTuple):
    """Selects and rescales the features of one encoding to give those of another."""

    places: Array  # the indices of the features that are kept
    factors: Array
    is_dense: bool

    def __call__(self, X: Rows) -> Rows:
        rows = X[:, self.places]
        if is_sparse(rows) and not self.is_dense:
            return canonical(rows @ sparse.diags(self.factors))
        return canonical((rows.toarray() if is_sparse(rows) else rows) * self.factors)


class Encoding:
    """A fitted preprocessor (or None), together with the encoded labelled rows and any pile.

    Call the instance to encode other rows.
    """

    def __init__(
        self, preprocessor: Any, labelled: Examples, pile: Examples | None = None, numbers: RawRows = None
    ) -> None:
        """`numbers`, if the fit has computed it, is the encoded labelled rows, then optionally the pile."""
        self.preprocessor = preprocessor
        self._pile = pile
        self._source: tuple[Encoding, FeatureMap] | None = None
        self._memo = Memo(travels=True)
        self._encoded = Memo(travels=True)  # by origin
        X = as_rows(self._transform(labelled) if numbers is None else numbers)
        if pile is not None and X.shape[0] > len(labelled):
            self._rows_of(pile.origin).add(pile.numbers, X[len(labelled) :])
            X = X[: len(labelled)]
        self._rows_of(labelled.origin).add(labelled.numbers, X)
        self.labelled = replace(labelled, X=X)

    @classmethod
    def fit(
        cls, preprocessor: Any, labelled: Examples, pile: Examples | None = None, on_pile: bool = True
    ) -> Self:
        """Fit a clone of the preprocessor. With `on_pile`, usvm's own preprocessors also see the pile."""
        if preprocessor is None:
            return cls(None, labelled, pile)
        preprocessor = clone(preprocessor)
        if pile is not None and on_pile and is_own(preprocessor):
            from usvm._features.table import fit_with_pile  # late: it loads the readers and encoders

            rows = concatenated([parsed(preprocessor, labelled), parsed(preprocessor, pile)])
            return cls(preprocessor, labelled, pile, fit_with_pile(preprocessor, rows, len(labelled)))
        if hasattr(preprocessor, "fit_transform"):  # in a TargetEncoder it differs from `transform`
            return cls(preprocessor, labelled, pile, preprocessor.fit_transform(labelled.X, labelled.y))
        return cls(preprocessor.fit(labelled.X, labelled.y), labelled, pile)

    def for_rows(self, labelled: Examples, pile: Examples | None) -> Self:
        """Return a copy with other labelled rows and another pile, which shares the cache of encoded rows."""
        other = copy(self)
        other.labelled = self(labelled)
        other._pile = pile
        other._memo = Memo(travels=True)
        return other

    def derived(self, preprocessor: Any, change: FeatureMap) -> Self:
        """Return an encoding whose features are computed from this one's, so that no row is encoded again."""
        other = type(self)(preprocessor, self.labelled, self._pile, change(self.labelled.X))
        other._source = self, change
        return other

    def blind_to(self, features: Array) -> Self:
        """Return this encoding with the given features set to zero."""
        if not len(features):
            return self
        every = np.arange(self.labelled.X.shape[1])
        change = FeatureMap(every, 1.0 * ~np.isin(every, features), is_dense=False)
        return self._memo.get(tuple(features), lambda: self.derived(self.preprocessor, change))

    @property
    def pile(self) -> Examples:
        pile = self._pile
        assert pile is not None
        return self._memo.get("pile", lambda: _within_reach(self(pile), self.labelled.X))

    def sorter(self, names: Examples | None, universum: Sequence[Examples]) -> "Sorter":
        """Return the cached `Sorter` of the labelled rows, the pile and these rows. Use `Prepared.sorter`."""
        from usvm._learn.pile.sorting import Sorter  # late: a plain fit needs none of its libraries

        return self._memo.get(
            (names, *universum),
            lambda: Sorter(self.labelled, self.pile, names and self(names), list(map(self, universum))),
        )

    @property
    def steps(self) -> tuple[Any, ...]:
        """The preprocessor in the form of `Model.transformers`."""
        if self.preprocessor is None:
            return ()
        from usvm._features.steps import plain_of  # late: it loads the readers and encoders

        return (plain_of(self.preprocessor),)

    def __call__(self, rows: Examples) -> Examples:
        """Return any rows of the task, with `X` encoded as numbers."""
        if not len(rows):
            return replace(rows, X=np.empty((0, self.labelled.X.shape[1])))
        encoded = self._rows_of(rows.origin)
        with _LOCK:
            if len(new := rows.where(encoded.places(rows.numbers) < 0)):
                encoded.add(
                    new.numbers, as_rows_like(self._transform(new), self.labelled.X, rows.origin.title)
                )
            return replace(rows, X=encoded.take(rows.numbers))

    def _transform(self, rows: Examples) -> Any:
        if self._source is not None:
            source, change = self._source
            return change(source(rows).X)
        X = parsed(self.preprocessor, rows)
        return X if self.preprocessor is None else self.preprocessor.transform(X)

    def _rows_of(self, origin: Origin) -> "_EncodedRows":
        return self._encoded.get(origin, lambda: _EncodedRows(len(origin.places)))


class _EncodedRows:
    """A cache of the rows of one origin that have been encoded so far, keyed by their row numbers."""

    def __init__(self, size: int) -> None:
        self._places = np.full(size, -1)
        self._X: Rows = np.empty((0, 0))

    def places(self, numbers: Array) -> Array:
        """Return each row's index in the cache, or −1 if it has not been encoded."""
        return np.asarray(self._places[numbers])

    def add(self, numbers: Array, X: Rows) -> None:
        kept = self._X.shape[0]
        self._places = self._places.copy()  # in a worker process the array is read-only
        self._places[numbers] = kept + np.arange(len(numbers))
        self._X = stack([self._X, X]) if kept else X

    def take(self, numbers: Array) -> Rows:
        places = self.places(numbers)
        return self._X if np.array_equal(places, np.arange(self._X.shape[0])) else self._X[places]


def _within_reach(pile: Examples, labelled: Rows) -> Examples:
    """Clip the pile's extreme values, so that an outlier stays far away but does not dominate any sum."""

    def values_in(X: Rows) -> Array:
        return X.data if is_sparse(X) else X

    limit = np.abs(values_in(labelled)).max(initial=0) + _REACH * np.sqrt(median_distance(labelled))
    if -limit <= values_in(pile.X).min(initial=0) and values_in(pile.X).max(initial=0) <= limit:
        return pile
    X = pile.X.copy()
    values_in(X)[:] = values_in(X).clip(-limit, limit)
    return replace(pile, X=X)


def parsed(preprocessor: Any, rows: Examples) -> RawRows:
    """Return the feature columns with normalised values, or the raw rows if there is no table parser."""
    if preprocessor is None:
        return rows.X
    from usvm._features.table import parser_in  # late: it loads the readers and encoders

    parser = parser_in(preprocessor)
    if parser is None:
        return rows.X
    cells = parser.read(rows.X, rows.origin.title)
    return parser.frame(cells) if parser.others or parser.left_out or parser.units else cells.numbers


def is_own(preprocessor: Any) -> bool:
    """Whether the preprocessor is one of usvm's, which ignore labels and so may see held-out rows."""
    return bool(getattr(type(preprocessor), "ignores_labels", False))
