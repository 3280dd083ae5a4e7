"""From a table with categories, gaps, texts and images to rows of numbers."""

from typing import Any, Literal, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from usvm._errors import InputError
from usvm._features.categories import Categories
from usvm._features.cells import as_table, names_of, split, worded_columns
from usvm._features.numbers import Numbers
from usvm._files.errors import counted, listed, quoted
from usvm._kernels.features import spread
from usvm._state import State, require
from usvm._types import Array, RawRows, Rows, canonical, is_sparse

_MANY_CATEGORIES = 500  # from which the output is sparse, unless numbers fill much of it


class TablePreprocessor(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fill and scale numbers, code categories one-hot, and encode texts and images.

    The output has the numeric columns in their order, a 0/1 feature for each of them that is often blank, one
    for each category, and then each encoder's features. A missing or new category is zero in all of its
    column's features. The output is sparse if the input is, with TF-IDF, or with hundreds of categories.

    Parameters
    ----------
    scale : bool or "auto", default=False
        Give dense numeric columns mean 0 and standard deviation 1, or divide sparse ones by their range.
        Encoded columns are left alone. A search tries both for ``"auto"``; fitted directly, it scales.
    encoders : dict, default=None
        A `TextEncoder` or an `ImageEncoder` for each column of raw texts or images, by position.

    Attributes
    ----------
    categories_ : dict
        The sorted categories of each column that has them, by position.
    encoders_ : dict
        The fitted encoders, by position.
    weights_ : ndarray
        The factor on each encoder's features, by which neither they nor the other columns drown the rest.
    """

    ignores_labels = True

    def __init__(self, scale: bool | Literal["auto"] = False, encoders: dict[int, Any] | None = None) -> None:
        self.scale = scale
        self.encoders = encoders

    def scalings(self, X: RawRows) -> list[bool]:
        """The values of `scale` that are worth trying on these rows."""
        if self.scale != "auto":
            return [bool(self.scale)]
        table = as_table(X)
        has_numbers = len({*worded_columns(table), *(self.encoders or {})}) < table.shape[1]
        return [False, True] if has_numbers else [False]

    def fit(self, X: RawRows, y: object = None) -> Self:
        """Learn the categories, medians, scales and encodings of the training rows."""
        table, encoders = as_table(X), dict(sorted((self.encoders or {}).items()))
        if self.scale not in (False, True, "auto"):
            raise InputError(f"scale must be False, True or 'auto'; got {self.scale!r}.")
        if 0 in table.shape:
            raise InputError(f"X needs at least one row and one feature; its shape is {table.shape}.")
        if not all(j in range(table.shape[1]) for j in encoders):
            raise InputError(f"encoders must go by column positions from 0 to {table.shape[1] - 1}.")
        worded = [j for j in worded_columns(table) if j not in encoders]
        numbers, cells = split(table, [*worded, *encoders])
        words, items = cells[:, : len(worded)], cells[:, len(worded) :].T
        self._numbers = Numbers.fit(numbers, bool(self.scale))
        self._categories = Categories.fit(worded, words)
        self._dense = self._categories.n_features_out < max(_MANY_CATEGORIES, 4 * self._numbers.width)
        self.encoders_ = {j: clone(encoders[j]).fit(one) for j, one in zip(encoders, items, strict=True)}
        self.weights_: Array = np.ones(len(encoders))
        if encoders and table.shape[1] > 1:
            self.weights_ = _balance(*self._blocks(table))
        return self._publish(names_of(table))

    def transform(self, X: RawRows) -> Rows:
        """Return the rows as numbers."""
        plain, encoded = self._blocks(self._checked(X))
        blocks: list[Rows] = [
            *plain,
            *(weight * block for weight, block in zip(self.weights_, encoded, strict=True)),
        ]
        blocks = [block for block in blocks if block.shape[1]] or blocks
        if len(blocks) == 1:
            return blocks[0]
        if not any(map(is_sparse, blocks)):
            return np.hstack(cast(list[Array], blocks))
        rows: Rows = sparse.hstack([sparse.csr_matrix(block) for block in blocks], format="csr")
        return rows

    def features_by_column(self) -> list[Array]:
        """For each column of the table, the positions of the features that come from it."""
        numeric = np.delete(np.arange(self.n_features_in_), self._others)
        sizes = [
            *map(len, self.categories_.values()),
            *(one.n_features_out_ for one in self.encoders_.values()),
        ]
        sources = np.r_[
            numeric, numeric[self._numbers.flagged], np.repeat(self._others, np.array(sizes, int))
        ].astype(int)
        ends = np.cumsum(np.bincount(sources, minlength=self.n_features_in_))
        return np.split(np.argsort(sources, kind="stable"), ends[:-1])

    def describe(self) -> list[str]:
        """Say in sentences what is done to every row."""
        notes = [note for encoder in self.encoders_.values() for note in encoder.describe()]
        if self._categories.n_features_out:
            columns = counted(len(self.categories_), "text column")
            notes.append(f"Encoded {columns} one-hot, as {self._categories.n_features_out:,} features.")
        if len(self._numbers.flagged):
            columns = counted(len(self._numbers.flagged), "numeric column")
            notes.append(f"Made being blank a feature of its own in {columns} with many gaps.")
        if self.scale and self.scale != "auto" and self._numbers.width:
            how = "mean 0 and deviation 1" if self._numbers.offset.any() else "a range of 1"
            notes.append(f"Scaled each numeric feature to {how} on the training rows.")
        return notes

    def describe_gaps(self, X: RawRows) -> list[str]:
        """Say in sentences what `transform` fills in these rows, and which of their categories are new."""
        if not isinstance(X, pd.DataFrame):
            return []
        gaps = X.isna().to_numpy()
        words = split(X, self._others)[1][:, : len(self.categories_)]
        new = (self._categories.features_of(words) < 0) & ~pd.isna(words)
        unseen = {j: pd.unique(words[new[:, k], k]) for k, j in enumerate(self.categories_)}
        stand_ins = iter(self._numbers.describe_fills())
        notes = []
        for j, name in enumerate(X.columns):
            stand_in = "no category" if j in unseen else "empty" if j in self.encoders_ else next(stand_ins)
            if gaps[:, j].any():
                notes.append(
                    f"{quoted(name)} has {counted(gaps[:, j].sum(), 'missing value')}, taken as {stand_in}."
                )
            if len(unseen.get(j, ())):
                notes.append(
                    f"{quoted(name)} has {listed(unseen[j])}, not seen in training and taken as no category."
                )
        return notes

    def restore(self, rows: Rows, columns: list[str], random: np.random.Generator) -> RawRows:
        """Turn rows like those of `transform` back into the user's units, and into a table if there is text.

        A mixture of categories becomes its largest one, ties being drawn at random.
        """
        if not self.categories_:
            return self._numbers.undo(rows)
        end = self._numbers.n_features_out
        numbers = rows[:, :end]
        numbers = self._numbers.undo(numbers.toarray() if is_sparse(numbers) else numbers)
        table = pd.DataFrame(numbers, columns=[c for j, c in enumerate(columns) if j not in self.categories_])
        for j, words in self._categories.undo(rows[:, end:], random).items():
            table.insert(j, columns[j], words)
        return table

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def __usvm_state__(self) -> State:
        check_is_fitted(self)
        state = self._numbers.state()
        state.about |= {
            "scaled": bool(self.scale),
            "categories": list(self.categories_.items()),
            "sparse": not self._dense,
            "feature_names": list(getattr(self, "feature_names_in_", [])) or None,
        }
        if self.encoders_:
            state.parts = {str(j): encoder for j, encoder in self.encoders_.items()}
            state.arrays["weights"] = self.weights_
        return state

    @classmethod
    def __usvm_restore__(cls, state: State) -> Self:
        encoders = {int(j): encoder for j, encoder in state.parts.items()}
        table = cls(bool(state.about["scaled"]), {j: clone(one) for j, one in encoders.items()} or None)
        table._numbers, table._categories = Numbers.restore(state), Categories.restore(state)
        table._dense = not state.about.get("sparse")
        table.encoders_ = encoders
        table.weights_ = state.floats("weights", len(encoders)) if encoders else np.ones(0)
        names = state.about.get("feature_names")
        table._publish(names)
        others, width = table._others, table.n_features_in_
        require(len({j for j in others if type(j) is int and 0 <= j < width}) == len(others), "categories")
        require(names is None or table.feature_names_in_.shape == (width,), "feature_names")
        return table

    def _publish(self, names: list[str] | None) -> Self:
        self.categories_ = self._categories.known
        self.n_features_in_: int = self._numbers.width + len(self._others)
        encoded = sum(encoder.n_features_out_ for encoder in self.encoders_.values())
        self.n_features_out_ = self._numbers.n_features_out + self._categories.n_features_out + encoded
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    @property
    def _others(self) -> list[int]:
        """The positions of the columns that are not numbers."""
        return [*self._categories.known, *self.encoders_]

    def _checked(self, X: RawRows) -> Any:
        check_is_fitted(self)
        table = as_table(X)
        if table.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {table.shape[1]} features, but the training rows had {self.n_features_in_}."
            )
        names = names_of(table)
        expected = list(getattr(self, "feature_names_in_", names or []))
        if names is not None and names != expected:
            raise InputError(f"X has the feature names {listed(names)}, but training had {listed(expected)}.")
        return table

    def _blocks(self, table: Any) -> tuple[list[Any], list[Any]]:
        """The features of the numbers and categories, and those of each encoder, unweighted."""
        numbers, cells = split(table, self._others)
        count = len(self._categories.known)
        plain = [self._numbers.apply(numbers)]
        if count:
            plain.append(self._categories.apply(cells[:, :count], self._dense))
        items = zip(self.encoders_.values(), cells[:, count:].T, strict=True)
        return plain, [canonical(encoder.transform(column)) for encoder, column in items]


def encoders_of(preprocessor: Any) -> dict[int, Any]:
    """The encoders in any preprocessor, by the position of the column that each takes."""
    if isinstance(preprocessor, Pipeline):
        return encoders_of(preprocessor[0])
    if isinstance(preprocessor, FrozenEstimator):
        return encoders_of(preprocessor.estimator)
    if isinstance(preprocessor, TablePreprocessor):
        return dict(getattr(preprocessor, "encoders_", preprocessor.encoders or {}))
    return {0: preprocessor} if getattr(preprocessor, "kind", None) in ("text", "image") else {}


def _balance(plain: list[Any], encoded: list[Any]) -> Array:
    """The weights that give each encoded column the variance of all numbers and categories together."""
    wanted = sum(spread(block) for block in plain if block.shape[1]) or 1.0
    return np.sqrt([wanted / (spread(block) or wanted) for block in encoded])
