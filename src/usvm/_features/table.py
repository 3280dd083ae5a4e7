"""From a table with text and gaps to rows of numbers."""

from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from usvm._errors import InputError
from usvm._files.errors import counted, listed, quoted
from usvm._types import Array, Rows


class TablePreprocessor(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fill missing numbers with the median, encode text one-hot and, on request, scale the numbers.

    The output has the numeric columns in their order, then one column for each category. Missing text
    and categories that `fit` did not see are zero in all of them.

    Parameters
    ----------
    scale : bool, default=False
        Give dense columns mean 0 and standard deviation 1. Sparse ones are divided by their range, which
        keeps the zeros and does not inflate rare features.

    Attributes
    ----------
    categories_ : dict
        The sorted categories of each text column, by position.
    fill_, offset_, scale_ : ndarray
        For each numeric column. The output is ``(x - offset_) / scale_``.
    """

    def __init__(self, scale: bool = False) -> None:
        self.scale = scale

    def fit(self, X: Rows, y: object = None) -> Self:
        """Learn the categories, medians and scales of the training rows."""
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
            self.fill_[known] = np.nanmedian(numbers[:, known], axis=0)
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

    def transform(self, X: Rows) -> Rows:
        """Return the rows as numbers. Sparse rows stay sparse, unless dense training rows were centred."""
        check_is_fitted(self)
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
        return [text] * bool(count) + [
            f"Scaled each numeric feature to {how} on the training rows."
        ] * self.scale

    def describe_gaps(self, X: Rows) -> list[str]:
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

    def _numbers(self, X: Rows) -> Rows:
        if sparse.issparse(X):
            return sparse.csr_matrix(X, dtype=np.float64, copy=True)
        numeric = [j for j in range(X.shape[1]) if j not in self.categories_]
        return pd.DataFrame(X).iloc[:, numeric].to_numpy(dtype=np.float64, na_value=np.nan)

    def _codes(self, X: Rows, j: int) -> Array:
        values = pd.DataFrame(X).iloc[:, j].astype(object).map(str, na_action="ignore")
        return np.asarray(pd.Index(self.categories_[j], dtype=object).get_indexer(values))
