"""The rows that a rejector learns from, and which of them are held out together."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from usvm._errors import warn
from usvm._evaluation.copies import copies
from usvm._open_set.rejector import SYSTEM_ROWS
from usvm._open_set.threshold import ThresholdWarning
from usvm._rows import subset
from usvm._types import Array, RawRows, Rows
from usvm._universum import Candidates

_UNIVERSUM_ROWS = 400, 1000  # beside few labelled rows, and many: more hardly help against new kinds


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that a rejector learns from, as the caller gave them. Large classes are thinned."""

    X: RawRows
    y: Array
    groups: Array | None
    units: Array  # numbers from 0: rows that share one are held out together
    system: Array  # which rows enter the least squares, and get held-out scores
    weights: Array  # how many of the caller's rows each of those stands for
    universum: Candidates

    @classmethod
    def of(cls, X: RawRows, y: Array, groups: Any, universum: Candidates, seed: int) -> Self:
        codes = np.unique(y, return_inverse=True)[1]
        sizes = np.bincount(codes)
        order = np.lexsort((np.random.default_rng(seed).random(len(y)), codes))
        place = np.argsort(order) - (np.cumsum(sizes) - sizes)[codes]  # within its class
        in_system = _capped(sizes, SYSTEM_ROWS)
        # All the spans together may be as large as the system's matrix.
        in_span = np.sqrt(_capped(sizes**2, SYSTEM_ROWS**2)).astype(int)
        kept = np.flatnonzero(place < in_span[codes])
        if len(kept) < len(y):
            X, y, codes, place = subset(X, kept), y[kept], codes[kept], place[kept]
        groups = None if groups is None else np.asarray(groups).ravel()[kept]
        units = _units(X, groups, len(y))
        return cls(X, y, groups, units, place < in_system[codes], (sizes / in_system)[codes], universum)

    @property
    def codes(self) -> Array:
        return np.unique(self.y, return_inverse=True)[1]

    @property
    def class_units(self) -> Array:
        """For each row, how many units its class has in the system."""
        codes = self.codes
        pairs = np.unique(np.column_stack([codes, self.units])[self.system], axis=0)
        return np.asarray(np.bincount(pairs[:, 0])[codes])

    def warn_of_lone_classes(self) -> None:
        lone = np.unique(self.y[self.class_units == 1]).tolist()
        if lone:
            names = ", ".join(map(repr, lone[:5])) + (f" and {len(lone) - 5:,} more" if lone[5:] else "")
            unit = "row" if self.groups is None else "group"
            message = (
                f"reject_rate does not cover a class with only one {unit}: "
                f"more of its new rows will be turned away. That is so of {names}."
            )
            warn(ThresholdWarning(message, "reject_rate"))

    def without_universum(self) -> "Sample":
        return replace(self, universum=Candidates())

    def part(self, train: Array, held: Array) -> "Sample":
        groups = None if self.groups is None else self.groups[train]
        universum = self.universum.without(None if self.groups is None else self.groups[held])
        parts = self.units[train], self.system[train], self.weights[train]
        return Sample(subset(self.X, train), self.y[train], groups, *parts, universum)

    def universum_rows(self, preprocessor: Any, width: int) -> list[Rows]:
        transformed = self.universum.transformed(preprocessor, getattr(self.X, "columns", None))
        return [pool.rows for pool in transformed.checked(width).pools.values() if len(pool)]

    def universum_units(self) -> Array:
        """A Universum row leaves with its group's labelled rows, and otherwise never."""
        groups = [] if self.groups is None else self.groups.tolist()
        unit_of = dict(zip(groups, self.units.tolist(), strict=False))
        units = []
        for pool in self.universum.pools.values():
            leaving = np.flatnonzero(pool.in_groups(self.groups))
            units.append(np.full(len(pool), -1))
            if pool.groups is not None:
                units[-1][leaving] = [unit_of[group] for group in pool.groups[leaving].tolist()]
        return np.concatenate([np.zeros(0, int), *units])


def thinned(universum: Candidates, n_labelled: int, seed: int) -> Candidates:
    """With as many real rows as a rejector has use for, shared evenly among the pools."""
    size = int(np.clip(4 * n_labelled, *_UNIVERSUM_ROWS))
    sizes = np.array([len(pool) for pool in universum.pools.values()])
    allowed = dict(zip(universum.pools, _capped(sizes, size), strict=True))
    return universum.mapped(lambda pool: pool.sample(allowed[pool.name], seed))


def _units(X: RawRows, groups: Array | None, size: int) -> Array:
    names = copies(X) if groups is None else groups
    return np.arange(size) if names is None else pd.factorize(names, use_na_sentinel=False)[0]


def _capped(sizes: Array, total: int) -> Array:
    """The sizes, with the largest cut to one level so that they sum to at most `total`; but none below 2."""
    ascending = np.sort(sizes)
    levels = (total - (np.cumsum(ascending) - ascending)) // np.arange(len(sizes), 0, -1)
    return np.minimum(sizes, levels.max(initial=2)) if sizes.sum() > total else sizes
