"""From a table with text and gaps to rows of numbers."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from usvm._errors import InputError, checking_input
from usvm._files.errors import counted, listed, quoted
from usvm._state import State, require
from usvm._types import Array, RawRows, Rows


class TablePreprocessor(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fill missing numbers with the median, encode text one-hot and, on request, scale the numbers.

    The output has the numeric columns in their order, then one column for each category. Missing text
    and categories that `fit` did not see are zero in all of them.

    Parameters
    ----------
    scale : bool or "auto", default=False
        Give dense columns mean 0 and standard deviation 1. Sparse ones are divided by their range, which
        keeps the zeros and does not inflate rare features. A search tries both for ``"auto"``; fitted
        directly, ``"auto"`` scales.

    Attributes
    ----------
    categories_ : dict
        The sorted categories of each text column, by position.
    fill_, offset_, scale_ : ndarray
        For each numeric column. The output is ``(x - offset_) / scale_``.
    """

    ignores_labels = True

    def __init__(self, scale: bool | Literal["auto"] = False) -> None:
        self.scale = scale

    def fit(self, X: RawRows, y: object = None) -> Self:
        """Learn the categories, medians and scales of the training rows."""
        if self.scale not in (False, True, "auto"):
            raise InputError(f"scale must be False, True or 'auto'; got {self.scale!r}.", "scale")
        X = _table(X)
        if 0 in X.shape:
            raise InputError(f"X needs at least one row and one feature; its shape is {X.shape}.")
        self.n_features_in_: int = X.shape[1]
        types = X.dtypes if isinstance(X, pd.DataFrame) else []
        self.categories_ = {
            j: sorted(set(X.iloc[:, j].dropna().map(str)))
            for j, dtype in enumerate(types)
            if not pd.api.types.is_numeric_dtype(dtype)
        }
        numbers = self._numbers(X)
        self.fill_: Array = np.zeros(numbers.shape[1])
        self.offset_: Array = np.zeros(numbers.shape[1])
        self.scale_: Array = np.ones(numbers.shape[1])
        if not sparse.issparse(numbers):
            known = ~np.isnan(numbers).all(axis=0)
            median = np.nanmedian if np.isnan(numbers).any() else np.median
            self.fill_[known] = median(numbers[:, known], axis=0)
            numbers = np.where(np.isnan(numbers), self.fill_, numbers)
        if self.scale:
            if sparse.issparse(numbers):
                spread = (numbers.max(axis=0) - numbers.min(axis=0)).toarray().ravel()
            else:  # the deviation of a constant column is rounding noise, not 0
                self.offset_, spread = (
                    numbers.mean(axis=0),
                    numbers.std(axis=0) * (np.ptp(numbers, axis=0) > 0),
                )
            self.scale_ = np.where(spread > 0, spread, 1.0)
        return self

    def transform(self, X: RawRows) -> Rows:
        """Return the rows as numbers. Sparse rows stay sparse, unless dense training rows were centred."""
        check_is_fitted(self)
        X = _table(X)
        if X.shape[1] != self.n_features_in_:
            raise InputError(f"X has {X.shape[1]} features, but the training rows had {self.n_features_in_}.")
        numbers = self._numbers(X)
        if sparse.issparse(numbers):
            if not self.offset_.any():
                numbers.data /= self.scale_[numbers.indices]
                return numbers
            numbers = numbers.toarray()
        parts = [(np.where(np.isnan(numbers), self.fill_, numbers) - self.offset_) / self.scale_]
        parts += [
            self._codes(X, j)[:, None] == np.arange(len(known)) for j, known in self.categories_.items()
        ]
        return np.hstack(parts)

    def describe(self) -> list[str]:
        """Say in sentences what is done to every row."""
        count = sum(map(len, self.categories_.values()))
        text = f"Encoded {counted(len(self.categories_), 'text column')} one-hot, as {count:,} features."
        how = "mean 0 and deviation 1" if self.offset_.any() else "a range of 1"
        return [text] * bool(count) + [f"Scaled each numeric feature to {how} on the training rows."] * bool(
            self.scale
        )

    def describe_gaps(self, X: RawRows) -> list[str]:
        """Say in sentences what `transform` fills in these rows, and which of their categories are new."""
        if not isinstance(X, pd.DataFrame):
            return []
        notes, fills = [], iter(self.fill_)
        for j, name in enumerate(X.columns):
            missing = X.iloc[:, j].isna().to_numpy()
            fill = "no category" if j in self.categories_ else f"the training median, {next(fills):g}"
            if missing.any():
                notes.append(
                    f"{quoted(name)} has {counted(missing.sum(), 'missing value')}, taken as {fill}."
                )
            if j in self.categories_ and (new := (self._codes(X, j) < 0) & ~missing).any():
                values = listed(X.iloc[new, j].unique())
                notes.append(f"{quoted(name)} has {values}, not seen in training and taken as no category.")
        return notes

    def restore(self, rows: Rows, columns: list[str], random: np.random.Generator) -> Rows:
        """Turn rows like those of `transform` back into the user's units, and into a table if there is text.

        A mixture of categories becomes its largest one, ties being drawn at random.
        """
        if sparse.issparse(rows):
            return sparse.csr_matrix(rows.multiply(self.scale_))
        end = len(self.scale_)
        numbers = rows[:, :end] * self.scale_ + self.offset_
        if not self.categories_:
            return numbers
        table = pd.DataFrame(numbers, columns=[c for j, c in enumerate(columns) if j not in self.categories_])
        for j, known in self.categories_.items():
            shares = rows[:, end : (end := end + len(known))]
            largest = (shares + random.uniform(0, 1e-9, shares.shape)).argmax(axis=1)
            table.insert(j, columns[j], np.where(shares.max(axis=1) > 0, np.array(known)[largest], ""))
        return table

    @property
    def n_features_out_(self) -> int:
        return len(self.fill_) + sum(map(len, self.categories_.values()))

    def __usvm_state__(self) -> State:
        check_is_fitted(self)
        about = {"scaled": bool(self.scale), "categories": list(self.categories_.items())}
        return State(about, {"fill": self.fill_, "offset": self.offset_, "scale": self.scale_})

    @classmethod
    def __usvm_restore__(cls, state: State) -> Self:
        table = cls(scale=state.about["scaled"])
        table.categories_ = dict(state.about["categories"])
        numeric = len(state.arrays["fill"])
        table.fill_, table.offset_, table.scale_ = (
            state.floats(name, numeric) for name in ("fill", "offset", "scale")
        )
        table.n_features_in_ = numeric + len(table.categories_)
        require((table.scale_ > 0).all(), "scale")
        for j, known in table.categories_.items():
            require(j in range(table.n_features_in_) and known == sorted(set(map(str, known))), "categories")
        return table

    def _numbers(self, X: RawRows) -> Any:
        with checking_input():
            if sparse.issparse(X):
                numbers = sparse.csr_matrix(X, dtype=np.float64, copy=True)
            elif self.categories_ or isinstance(X, pd.DataFrame):
                numeric = [j for j in range(X.shape[1]) if j not in self.categories_]
                numbers = pd.DataFrame(X).iloc[:, numeric].to_numpy(dtype=np.float64, na_value=np.nan)
            else:
                numbers = X.astype(np.float64, copy=False)
        if np.isinf(numbers.data if sparse.issparse(numbers) else numbers).any():
            raise InputError("X contains infinity.")
        return numbers

    def _codes(self, X: RawRows, j: int) -> Array:
        values = pd.DataFrame(X).iloc[:, j].astype(object).map(str, na_action="ignore")
        return np.asarray(pd.Index(self.categories_[j], dtype=object).get_indexer(values))


def _table(X: RawRows) -> Any:
    if not sparse.issparse(X) and not isinstance(X, pd.DataFrame):
        with checking_input():
            X = np.asarray(X)
    if X.ndim != 2:
        raise InputError(f"X must have two dimensions, a row for each example; got {X.ndim}.")
    return X
