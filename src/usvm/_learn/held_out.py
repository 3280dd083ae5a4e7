"""Decision values of rows that the model was not trained on. They are used for tuning and for thresholds."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin

from usvm._learn.known_scores import KnownScores, weighed
from usvm._learn.scorers import call_scorer, scorer_for
from usvm._learn.task.examples import NAME, RANDOM, Examples, costs_of
from usvm._learn.task.splits import Split
from usvm._model.calibration import Calibration, by_class, doubt_of
from usvm._model.rule import best_class, shifted
from usvm._runtime.errors import Advice, InputError
from usvm._runtime.types import Array
from usvm._solver.engine.engine import Outputs

_SLOPE_STEPS = 30


class Aim(NamedTuple):
    """The objective for choosing a model and setting its thresholds."""

    scoring: Any = None
    sensitivity: float | None = None
    positive: Any = None
    class_weight: Any = None
    may_shift: bool = False  # whether the thresholds between the classes may be moved to suit the scoring

    @property
    def is_few_errors(self) -> bool:
        """Whether the aim is accuracy. With another aim, a good model may have more errors than guessing."""
        return self.scoring in (None, "accuracy") and self.sensitivity is None


class ThresholdWarning(Advice, UserWarning):
    """The labelled rows cannot set the threshold that was asked for."""


class HeldOutRows:
    """The held-out rows of all folds, one fold after another; or those of a validation set."""

    def __init__(
        self, labelled: Examples, splits: Sequence[Split], validation: Examples | None, aim: Aim
    ) -> None:
        self.aim, self.classes = aim, labelled.classes
        self.scorer = scorer_for(aim.scoring, self.classes, aim.positive)
        self.positive = 1 if aim.positive is None else self.classes.tolist().index(aim.positive)
        # `positions` index `examples`. `is_learnt` is true if the row's fold trains on the row's class.
        if validation is None:
            self.examples, self.positions = labelled, np.concatenate([held for _, held in splits])
            self.folds = np.repeat(np.arange(len(splits)), [len(held) for _, held in splits])
            self.is_learnt = np.concatenate(
                [np.isin(labelled.codes[held], labelled.codes[train]) for train, held in splits]
            )
        else:
            self.examples, self.positions = validation, np.arange(len(validation))
            self.folds, self.is_learnt = np.zeros(len(validation), int), np.ones(len(validation), bool)
        examples, n_classes = self.examples, len(self.classes)
        self.codes, self.weights = examples.codes[self.positions], examples.weights[self.positions]
        self.groups = examples.groups[self.positions]
        self.picked = (
            np.full(len(examples), RANDOM, object) if validation else examples.picked[self.positions]
        )
        is_scored = (self.weights > 0) & (self.picked != NAME)
        if aim.sensitivity is not None and self.positive not in self.codes[is_scored]:
            raise InputError("sensitivity needs held-out rows of the positive class.", "sensitivity")
        costs = costs_of(self.classes[self.codes], self.weights, aim.class_weight)
        self.shares: Array = costs / costs.sum()  # each row's weight in a mean
        self.counts = self.weights / min(self.weights.mean(), 1)  # how many rows each stands for
        # Count all examples, since the held-out rows may lack a rare class. Smooth with one extra row.
        totals = (
            np.bincount(examples.codes, examples.weights, n_classes)
            / examples.weights.sum()
            * self.counts.sum()
        )
        self.class_shares: Array = (totals + 1 / n_classes) / (totals.sum() + 1)
        # Where a fold lacks a class, as with leave-one-out, most scores need all folds together.
        pairs = np.unique([self.folds, self.codes], axis=1)
        self.lacks_classes = pairs.shape[1] < len(splits) * len(np.unique(self.codes))

    def missed_by(self, decisions: Array) -> Array:
        """Return, for each row, whether these decision values misclassify it."""
        return np.asarray(best_class(decisions) != self.codes)

    def by_fold(self, values: Array, weights: Array) -> Array:
        """The weighted mean of each fold."""
        return np.asarray(np.bincount(self.folds, weights * values) / np.bincount(self.folds, weights))


class HeldOut:
    """The outputs of one choice of settings on the `HeldOutRows`. Each measure is computed on first use."""

    def __init__(self, rows: HeldOutRows, outputs: Outputs, others: "HeldOut | None" = None) -> None:
        """With a small validation set, `others` adds the cross-validated rows, or the other way round."""
        self.rows, self.outputs = rows, outputs
        self._parts = [self] if others is None else [self, others]

    @cached_property
    def values(self) -> Array:
        """The decision values, corrected so that the folds can be pooled.

        Holding out rows of one class biases a model against that class, so much that pure noise would seem to
        be predicted perfectly wrong. So if folds lack classes, each fold's outputs are shifted to a common
        mean. That would leak the label of a row whose class the fold never saw, so such a row is not shifted.
        """
        values, levels = self.outputs.values, self.outputs.levels
        if not self.rows.lacks_classes:
            return values
        return np.where(self.rows.is_learnt, (values - levels + levels.mean(axis=0)).T, values.T).T

    @property
    def towards_positive(self) -> Array:
        """The decision values of a two-class model, signed so that the positive class scores high."""
        return self.values if self.rows.positive else -self.values

    @cached_property
    def positives(self) -> KnownScores:
        """The expected distribution of `towards_positive` for new rows of the positive class."""
        rows = self._as_known(np.concatenate([part.towards_positive for part in self._parts]), "weights")
        own = (rows.labels == self.rows.positive) & (rows.weights > 0)
        return rows.where(own).for_traffic(self._of_parts("picked")[own])

    @cached_property
    def losses(self) -> Array:
        """Each row's log loss, scaled so that the loss of uniform guessing equals its error rate."""
        rows, n_classes = self.rows, len(self.rows.classes)
        losses = log_losses(self.values, rows.codes, rows.shares, doubt_of(rows.counts.sum()))
        return np.asarray(losses * (1 - 1 / n_classes) / np.log(n_classes))

    @cached_property
    def calibration(self) -> Calibration:
        """The fitted calibration. Rows are weighted as for a threshold, with their margins as the scores."""
        values = np.concatenate([part.values for part in self._parts])
        codes, counts, picked = map(self._of_parts, ("codes", "counts", "picked"))
        doubt = doubt_of(counts.sum()) / 2  # halved: the final model has more labels, so fewer errors
        if picked.any() and (picked != NAME).any():
            margins = self._as_known(_margins(values, codes), "counts")
            counts[counts > 0] = weighed(margins.where(counts > 0), picked[counts > 0]).weights
        shares = max(self._parts, key=lambda part: len(part.values)).rows.class_shares
        return Calibration.fit(values, codes, counts, shares, not self.rows.aim.class_weight, doubt)

    def _of_parts(self, column: str) -> Array:
        return np.concatenate([getattr(part.rows, column) for part in self._parts])

    def _as_known(self, scores: Array, weights: str) -> KnownScores:
        return KnownScores(scores, self._of_parts(weights), self._of_parts("groups"), self._of_parts("codes"))

    def scored(self, shift: Array | None, among: Array | slice = slice(None)) -> float:
        """Return the user's score on the rows `among`, with this shift added to the decision values."""
        rows = self.rows
        scorer, y = metrics.get_scorer(rows.scorer), rows.classes[rows.codes[among]]
        return call_scorer(scorer, _OfDecisions(self, shift), self.values[among], y, rows.weights[among])


class _OfDecisions(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A stand-in classifier for a scorer to call. Its input rows are the decision values."""

    def __init__(self, held_out: HeldOut, shift: Array | None) -> None:
        self.classes_, self._held_out, self._shift = held_out.rows.classes, held_out, shift

    def fit(self, X: Array, y: Any) -> Self:
        return self

    def decision_function(self, X: Array) -> Array:
        return X

    def predict(self, X: Array) -> Array:
        return self.classes_[best_class(shifted(X, self._shift))]

    def predict_proba(self, X: Array) -> Array:
        return self._held_out.calibration.probabilities(X)


def _margins(decisions: Array, codes: Array) -> Array:
    """Return each row's decision value for its own class, minus its best value for any other class."""
    values = by_class(decisions)
    is_own = codes[:, None] == np.arange(values.shape[1])
    return np.asarray(values[is_own] - np.where(is_own, -np.inf, values).max(axis=1))


def log_losses(decisions: Array, codes: Array, shares: Array, doubt: float) -> Array:
    """Return each row's log loss under a softmax with the best-fitting slope (inverse temperature).

    The softmax has no offsets, so a misplaced boundary raises the loss. The labels are smoothed by `doubt`,
    so that the slope stays finite even if every row is classified correctly.
    """
    count = 2 if decisions.ndim == 1 else decisions.shape[1]
    if decisions.ndim == 1:
        values = np.abs(decisions)[:, None] * [0.0, -1.0]  # the winner first
        own = np.where((decisions > 0) == (codes == 1), 0.0, values[:, 1])
    else:
        values = decisions - decisions.max(axis=1, keepdims=True)
        own = values[np.arange(len(codes)), codes]
    mean = values.mean(axis=1)
    expected = (1 - doubt) * own + doubt * mean
    # The loss is convex in the slope. Its derivative is the mean value under the softmax, minus `expected`.
    if shares @ (expected - mean) <= 1e-12:
        return np.full(len(codes), np.log(count))
    slope, low, high = -np.log(count) / (shares @ mean), 0.0, np.inf
    for _ in range(_SLOPE_STEPS):
        first, second = _moments(values, slope)
        derivative = shares @ (first - expected)
        low, high = (slope, high) if derivative < 0 else (low, slope)
        guess = slope - derivative / max(shares @ (second - first**2), 1e-300)
        if abs(guess - slope) <= 1e-4 * slope:
            slope = guess
            break
        slope = guess if low < guess < min(high, 4 * slope) else min((low + high) / 2, 4 * slope)
    return np.asarray(np.log(np.exp(slope * values).sum(axis=1)) - slope * expected)


def _moments(values: Array, slope: float) -> tuple[Array, Array]:
    """The mean of each row's values, and of their squares, under the softmax."""
    odds = np.exp(slope * values)
    weighted, total = odds * values, odds @ np.ones(values.shape[1])
    return weighted @ np.ones(values.shape[1]) / total, np.einsum("ij,ij->i", weighted, values) / total
