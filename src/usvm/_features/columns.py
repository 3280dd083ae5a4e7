"""A fitted encoding of a table, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse

from usvm._features.parser import Cells, Parser
from usvm._files.spelling import is_number
from usvm._runtime.checks import require, require_floats, require_positions
from usvm._runtime.errors import counted, listed, quoted
from usvm._runtime.types import Array, RawRows, Rows, SparseRows, canonical, is_sparse

_OFTEN_BLANK = 0.2  # the share of missing values at which a column gets a missing-value indicator
_FEWEST_BLANKS = 5  # the number of missing values that the indicator also needs
_WIDE = 2**17  # above this width, only the sparse columns that are in use get parameters


@dataclass(frozen=True, eq=False)
class Numbers:
    """Imputation and scaling: a missing value becomes `fill`, and x becomes ``(x - offset) / scale``.

    Nothing is known about times outside the training period, so dates are clipped to that period.
    """

    width: int
    fill: Array
    offset: Array
    scale: Array
    listed: Array | None = None  # the columns that `fill`, `offset` and `scale` describe, if not all
    flagged: Array = field(default_factory=lambda: np.arange(0))  # columns with a missing indicator
    ticked: tuple[int, ...] = ()  # checkbox columns, which held either one fixed value or a blank
    periods: dict[int, tuple[float, float]] = field(default_factory=dict)  # each date column's range

    @classmethod
    def fit(cls, X: Rows, scale: bool, periods: dict[int, tuple[float, float]]) -> Self:
        if is_sparse(X):
            return cls._fit_sparse(X, scale)
        X = _within(periods, X)
        width, gaps = X.shape[1], np.isnan(X)
        share = gaps.mean(axis=0)
        partly = (share > 0) & (share < 1)
        medians = np.sort(X, axis=0)[[(len(X) - 1) // 2, len(X) // 2]].mean(axis=0)  # beats `np.median`
        fill = np.where(share == 0, medians, 0.0)
        if partly.any():
            fill[partly] = np.nanmedian(X[:, partly], axis=0)
        # The median would make a checkbox column constant, so a blank becomes one less than the tick.
        ticked = partly & (gaps | (fill == X)).all(axis=0)
        fill[ticked] -= 1
        flagged = np.flatnonzero(
            partly & ~ticked & (share >= _OFTEN_BLANK) & (gaps.sum(axis=0) >= _FEWEST_BLANKS)
        )
        offset, spread = np.zeros(width), np.ones(width)
        if scale and width:
            from sklearn.preprocessing import StandardScaler  # late: only a fit needs it

            scaler = StandardScaler().fit(np.where(gaps, fill, X))
            offset, spread = scaler.mean_, scaler.scale_
        return cls(
            width, fill, offset, spread, None, flagged, tuple(np.flatnonzero(ticked).tolist()), periods
        )

    @classmethod
    def _fit_sparse(cls, X: SparseRows, scale: bool) -> Self:
        """Divide by the range, which keeps the zeros and does not inflate rare features."""
        width, listed = X.shape[1], None
        if width > _WIDE:
            listed = np.unique(X.indices) if scale else np.arange(0)
        size = width if listed is None else len(listed)
        spread = np.zeros(size)
        if scale and size:
            columns = X.indices if listed is None else np.searchsorted(listed, X.indices)
            used = sparse.csr_matrix((X.data, columns, X.indptr), (X.shape[0], size)).tocsc()
            spread = (used.max(axis=0) - used.min(axis=0)).toarray().ravel()
        return cls(width, np.zeros(size), np.zeros(size), np.where(spread > 0, spread, 1.0), listed)

    @property
    def n_features_out(self) -> int:
        return self.width + len(self.flagged)

    def apply(self, X: Rows) -> Rows:
        """Fill and scale rows. Sparse rows stay sparse unless there are offsets, indicators or dates."""
        if self.listed is not None:
            X = sparse.csr_matrix(X)
        if is_sparse(X):
            if not (self.offset.any() or len(self.flagged) or self.periods):
                return _with_values(X, X.data / self._scales_of(X.indices))
            X = X.toarray()
        gaps = np.isnan(X)
        values = (np.where(gaps, self.fill, _within(self.periods, X)) - self.offset) / self.scale
        return np.hstack([values, gaps[:, self.flagged]]) if len(self.flagged) else values

    def undo(self, rows: Rows) -> Rows:
        """Convert rows like those that `apply` returns back into the user's units."""
        if is_sparse(rows):
            return _with_values(rows, rows.data * self._scales_of(rows.indices))
        if self.listed is not None:
            return self.undo(sparse.csr_matrix(rows))
        values: Array = rows[:, : self.width] * self.scale + self.offset
        return values

    def only(self, columns: list[int]) -> Self:
        """Return a copy for only these columns of dense rows. `columns` must be in ascending order."""
        return replace(
            self,
            width=len(columns),
            fill=self.fill[columns],
            offset=self.offset[columns],
            scale=self.scale[columns],
            flagged=np.flatnonzero(np.isin(columns, self.flagged)),
            ticked=tuple(place for place, j in enumerate(columns) if j in self.ticked),
            periods={place: self.periods[j] for place, j in enumerate(columns) if j in self.periods},
        )

    def describe_fills(self) -> list[str]:
        """Describe, for each column, the value that replaces a missing one."""
        return [
            f"{fill:g}, not ticked" if j in self.ticked else f"the training median, {fill:g}"
            for j, fill in enumerate(self.fill)
        ]

    def check(self) -> None:
        require(0 <= self.width < 2**62, "width")
        require_positions(self.flagged, "flagged", self.width)
        for column, (first, last) in self.periods.items():
            require(0 <= column < self.width and first <= last, "periods")
        if self.listed is not None:
            require_positions(self.listed, "listed", self.width)
            require(not (self.offset.any() or len(self.flagged) or self.periods), "listed")
        for name in "fill", "offset", "scale":
            require_floats(getattr(self, name), name, self.width if self.listed is None else len(self.listed))
        require((self.scale > 0).all(), "scale")

    def _scales_of(self, columns: Array) -> Array:
        if self.listed is None:
            return self.scale[columns]
        places = np.searchsorted(self.listed, columns)
        known = places != np.searchsorted(self.listed, columns, side="right")
        scales = np.ones(len(columns))
        scales[known] = self.scale[places[known]]
        return scales


def _within(periods: dict[int, tuple[float, float]], X: Array) -> Array:
    if periods:
        X = X.copy()
        X[:, list(periods)] = np.clip(X[:, list(periods)], *np.transpose(list(periods.values())))
    return X


def _with_values(X: SparseRows, values: Array) -> SparseRows:
    rows: SparseRows = sparse.csr_matrix((values, X.indices.copy(), X.indptr.copy()), X.shape)
    return rows


@dataclass(frozen=True, eq=False)
class Columns:
    """The state of a fitted `TablePreprocessor`. That class's docstring describes the output features."""

    parser: Parser
    numbers: Numbers
    dense: bool  # whether the one-hot features are dense
    encoders: dict[int, Any]  # `Items`, by position
    weights: Array  # of each encoder's features
    scaled: bool

    @property
    def names(self) -> list[str] | None:
        return self.parser.names

    @property
    def n_features_in_(self) -> int:
        return self.parser.width

    @property
    def n_features_out_(self) -> int:
        encoded: int = sum(encoder.n_features_out_ for encoder in self.encoders.values())
        return self.numbers.n_features_out + self.n_categories + encoded

    @cached_property
    def n_categories(self) -> int:
        return sum(map(len, self.parser.categories.values()))

    @property
    def is_dense(self) -> bool:
        """Whether dense input rows give dense output."""
        has_tfidf = any(items.is_sparse for items in self.encoders.values())
        return not has_tfidf and (self.dense or not self.parser.categories)

    def of_views(self, weights: Mapping[int, float]) -> Self:
        """Return a copy with only the columns in `weights`. Numbers and categories must have weight 1."""
        encoders = {j: items for j, items in self.encoders.items() if j in weights}
        return replace(
            self,
            parser=self.parser.only(weights),
            numbers=self.numbers.only([place for place, j in enumerate(self.parser.numeric) if j in weights]),
            encoders=encoders,
            weights=np.array([weights[j] for j in encoders], float),
        )

    def with_shares(self, shares: Mapping[int, Sequence[float]]) -> Self:
        """Return a copy with `Items.with_shares` applied to the text columns at these positions."""
        changed = {j: self.encoders[j].with_shares(shares[j]) for j in shares}
        return replace(self, encoders=self.encoders | changed)

    def compact(self) -> Self:
        """Return a copy for a table that does not contain the left-out columns."""
        encoders = {self.parser.used.index(j): items for j, items in self.encoders.items()}
        return replace(self, parser=self.parser.compact(), encoders=encoders)

    def transform(self, X: RawRows) -> Rows:
        """Return the rows as numbers."""
        return self.joined(*self.blocks(self.parser.read(X)))

    def blocks(self, cells: Cells) -> tuple[list[Rows], list[Rows]]:
        """Return the feature blocks of the numbers and categories, and each encoder's unweighted block."""
        plain = [self.numbers.apply(cells.numbers)]
        if self.parser.categories:
            plain.append(self._one_hot(cells))
        return plain, [canonical(items.transform(cells.others[j])) for j, items in self.encoders.items()]

    def joined(self, plain: list[Rows], encoded: list[Rows]) -> Rows:
        """Weight the encoders' blocks, and stack all `blocks` side by side."""
        blocks = [*plain, *(weight * block for weight, block in zip(self.weights, encoded, strict=True))]
        blocks = [block for block in blocks if block.shape[1]] or blocks
        if len(blocks) == 1:
            return blocks[0]
        if not any(map(is_sparse, blocks)):
            return np.hstack(cast(list[Array], blocks))
        rows: Rows = sparse.hstack([sparse.csr_matrix(block) for block in blocks], format="csr")
        return rows

    def features_by_column(self) -> list[Array]:
        """For each column of the table, the positions of the features that come from it."""
        numeric = np.array(self.parser.numeric, int)
        sizes = [
            *map(len, self.parser.categories.values()),
            *(encoder.n_features_out_ for encoder in self.encoders.values()),
        ]
        others = np.repeat(self.parser.others, np.array(sizes, int))
        sources = np.r_[numeric, numeric[self.numbers.flagged], others].astype(int)
        ends = np.cumsum(np.bincount(sources, minlength=self.n_features_in_))
        return np.split(np.argsort(sources, kind="stable"), ends[:-1])

    def describe_gaps(self, X: RawRows) -> list[str]:
        """Return sentences that say what `transform` fills in or ignores in these rows."""
        parser = self.parser
        cells = parser.read(X)
        if is_sparse(cells.numbers):
            return []
        gaps = dict(zip(parser.numeric, np.isnan(cells.numbers).sum(axis=0), strict=True))
        gaps |= {j: pd.isna(column).sum() for j, column in cells.others.items()}
        gappy = sorted(j for j, count in gaps.items() if count)
        names, count = listed(map(parser.name, gappy)), counted(sum(gaps.values()), "missing value")
        notes = self.describe_new(cells)
        if len(gappy) == 1:
            fills = dict(zip(parser.numeric, self.numbers.describe_fills(), strict=True))
            fills |= dict.fromkeys(parser.categories, "no category") | dict.fromkeys(parser.encoded, "empty")
            notes.append(f"{names} has {count}, treated as {fills[gappy[0]]}.")
        elif gappy:
            has_numbers = not set(gappy).isdisjoint(parser.numeric)
            filling = " Missing numbers are replaced by the training median." if has_numbers else ""
            notes.append(f"{names} have {count}.{filling}")
        for j, encoder in self.encoders.items():
            notes += encoder.describe_cuts(cells.others[j])
        return notes

    def describe_new(self, cells: Cells) -> list[str]:
        """A sentence for each column in which these rows have new categories."""
        notes = []
        for j, features in self._features.items():
            words = dict.fromkeys(cells.others[j])
            if new := [word for word in words if isinstance(word, str) and word not in features]:
                name = quoted(self.parser.name(j))
                notes.append(f"{name} has {listed(new)}, not seen in training and treated as no category.")
        return notes

    def undo(self, rows: Rows, random: np.random.Generator) -> Cells:
        """Convert rows like those of `transform` back into the user's units, leaving out texts and images.

        A mixture of categories becomes the category with the largest share, with ties broken at random. If no
        category has a positive share, the cell is "".
        """
        start, words = self.numbers.n_features_out, {}
        numbers = rows[:, :start] if self.parser.others else rows
        if self.parser.others and is_sparse(numbers):
            numbers = numbers.toarray()
        for j, names in self.parser.categories.items():
            shares = sparse.coo_matrix(rows[:, start : start + len(names)])
            start += len(names)
            order = np.argsort(shares.data + random.uniform(0, 1e-9, shares.nnz))
            order = order[shares.data[order] > 0]
            words[j] = np.full(rows.shape[0], "", dtype=object)
            # Of several values for one row, the last is kept.
            words[j][shares.row[order]] = np.array(names, dtype=object)[shares.col[order]]
        return Cells(self.numbers.undo(numbers), words)

    def check(self) -> None:
        self.parser.check()
        self.numbers.check()
        for encoder in self.encoders.values():
            encoder.check()
        kinds = [(j, encoder.kind) for j, encoder in self.encoders.items()]
        require(kinds == list(self.parser.encoded.items()), "encoders")
        require(self.numbers.width == self.parser.n_numbers, "numbers")
        require_floats(self.weights, "weights", len(self.encoders))

    @cached_property
    def _features(self) -> dict[int, dict[str, int]]:
        """For each categorical column, map each category to its index among all the one-hot features."""
        numbers, features = iter(range(self.n_categories)), {}
        for j, names in self.parser.categories.items():
            own = {name: next(numbers) for name in names}
            # A stored model may spell a whole number as "1.0".
            features[j] = {name.removesuffix(".0"): own[name] for name in own if is_number(name)} | own
        return features

    def _one_hot(self, cells: Cells) -> Rows:
        """One-hot encode with dictionaries, because scikit-learn's encoder takes milliseconds for one row."""
        found = [[own.get(word, -1) for word in cells.others[j]] for j, own in self._features.items()]
        features = np.array(found, dtype=np.intp).T
        rows, columns = np.nonzero(features >= 0)
        places, shape = (rows, features[rows, columns]), (len(features), self.n_categories)
        result: Rows
        if self.dense:
            result = np.zeros(shape)
            result[places] = 1
        else:
            result = sparse.csr_matrix((np.ones(len(rows)), places), shape)
        return result
