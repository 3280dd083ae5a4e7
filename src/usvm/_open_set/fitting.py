"""From a caller's rows to a rejector, and to the held-out scores that set its threshold."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import Pipeline

from usvm._errors import InputError, warn
from usvm._evaluation.copies import copies
from usvm._evaluation.splits import split_rows
from usvm._open_set.rejector import SYSTEM_ROWS, Rejector, Rule, Training
from usvm._open_set.threshold import KnownScores, ThresholdWarning
from usvm._rows import as_rows, subset
from usvm._types import Array, RawRows, Rows
from usvm._universum import Candidates

UNIVERSUM_ROWS = 1000  # more turned away no more rows of new kinds
_FOLDS = 10  # for a preprocessor that must be refitted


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
    def judged(self) -> Array:
        """The rows that can stand for new ones: without its unit, a row's class must still have rows."""
        codes = self.codes
        pairs = np.unique(np.column_stack([codes, self.units])[self.system], axis=0)
        return np.asarray(self.system & (np.bincount(pairs[:, 0]) > 1)[codes])

    def warn_of_lone_classes(self) -> None:
        lone = np.unique(self.y[self.system & ~self.judged]).tolist()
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


def thinned(universum: Candidates, seed: int) -> Candidates:
    """With as many real rows as a rejector has use for, shared evenly among the pools."""
    sizes = np.array([len(pool) for pool in universum.pools.values()])
    allowed = dict(zip(universum.pools, _capped(sizes, UNIVERSUM_ROWS), strict=True))
    return universum.mapped(lambda pool: pool.sample(allowed[pool.name], seed))


def fit_rejector(sample: Sample, preprocessor: Any, rule: Rule) -> tuple[Rejector, KnownScores]:
    """The rejector of the rows that a fitted preprocessor, or None, makes of the sample."""
    judged = sample.judged
    if not judged.any():
        unit = "groups" if sample.groups is not None else "different rows"
        raise InputError(
            f"The threshold comes from held-out rows, so a class needs at least two {unit}; "
            "every class has 1 sample only."
        )
    training = _train(sample, preprocessor, rule)
    scores = np.zeros(len(judged))
    if _needs_refits(preprocessor):
        for train, held in split_rows(_FOLDS, sample.X, sample.y, sample.groups, seed=0):
            part = sample.part(train, held)
            refitted = clone(preprocessor).fit(part.X, part.y)
            rows = transformed(refitted, subset(sample.X, held))
            scores[held] = _train(part, refitted, rule).rejector.scores(rows)
    else:
        scores[sample.system] = training.held_out(np.append(sample.units, sample.universum_units()))
    return training.rejector, KnownScores(scores[judged], sample.weights[judged], sample.units[judged])


def best_preprocessor(sample: Sample, preprocessors: list[Any]) -> Any:
    """Of fitted preprocessors, the one that sets the Universum furthest apart; without one, the first."""
    if len(preprocessors) == 1 or not any(map(len, sample.universum.pools.values())):
        return preprocessors[0]

    def separation(preprocessor: Any) -> float:
        rejector, known = fit_rejector(sample.without_universum(), preprocessor, Rule())
        outside = map(rejector.scores, sample.universum_rows(preprocessor, rejector.rows.shape[1]))
        scores = np.concatenate([known.scores, *outside])
        return float(roc_auc_score(np.arange(len(scores)) < len(known.scores), scores))

    return max(preprocessors, key=separation)


def transformed(preprocessor: Any, X: RawRows) -> Rows:
    return as_rows(X if preprocessor is None else preprocessor.transform(X))


def _train(sample: Sample, preprocessor: Any, rule: Rule) -> Training:
    X = transformed(preprocessor, sample.X)
    return Training(X, sample.codes, sample.system, sample.universum_rows(preprocessor, X.shape[1]), rule)


def _needs_refits(preprocessor: Any) -> bool:
    """Whether it may have learned enough from a row to flatter that row's held-out score."""
    if isinstance(preprocessor, Pipeline):
        return any(_needs_refits(step) for _, step in preprocessor.steps)
    return preprocessor is not None and not getattr(preprocessor, "ignores_labels", False)


def _units(X: RawRows, groups: Array | None, size: int) -> Array:
    names = copies(X) if groups is None else groups
    return np.arange(size) if names is None else pd.factorize(names, use_na_sentinel=False)[0]


def _capped(sizes: Array, total: int) -> Array:
    """The sizes, with the largest cut to one level so that they sum to at most `total`; but none below 2."""
    ascending = np.sort(sizes)
    levels = (total - (np.cumsum(ascending) - ascending)) // np.arange(len(sizes), 0, -1)
    return np.minimum(sizes, levels.max(initial=2)) if sizes.sum() > total else sizes
