"""How good a candidate's held-out decision values are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import check_scoring

from usvm._errors import InputError
from usvm._estimators.base import labels_for
from usvm._estimators.inputs import class_costs
from usvm._search.folds import Folds
from usvm._types import Array, Rows

_LEAST_GAIN = 0.01  # of the smooth error


@dataclass(frozen=True)
class Marks:
    splits: Array  # the score on each split; higher is better
    error: float  # over all held-out rows, weighted by their costs
    smooth: float  # the same, smoothed

    @property
    def score(self) -> float:
        return float(self.splits.mean())


class _Replay(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Shows a scorer the decision values that the search already has."""

    def __init__(self, classes_: Array, decision: Array) -> None:
        self.classes_, self.decision = classes_, decision

    def fit(self, X: Rows, y: Any) -> "_Replay":
        return self

    def decision_function(self, X: Rows) -> Array:
        return self.decision

    def predict(self, X: Rows) -> Array:
        return labels_for(self.decision, self.classes_)


def margins(decision: Array, codes: Array) -> Array:
    """How far each row lies on the right side: y·f, or the lead of its class over the best other one."""
    if decision.ndim == 1:
        return np.where(codes == 1, decision, -decision)
    own = np.arange(decision.shape[1]) == codes[:, None]
    return np.asarray(decision[own] - np.where(own, -np.inf, decision).max(axis=1))


class Judge:
    """Marks candidates by `scoring`; by default by accuracy, or with `smooth` by its smooth form."""

    def __init__(self, folds: Folds, scoring: Any, smooth: bool) -> None:
        if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
            raise InputError(f"scoring must be None, the name of a scorer or a callable; got {scoring!r}.")
        self._folds, self._smooth = folds, smooth
        self._scorer = None if scoring is None else check_scoring(folds.template, scoring)
        self._truths = [folds.truth(index) for index in range(len(folds))]
        y, weights = (np.concatenate(column) for column in zip(*self._truths, strict=True))
        self._codes = np.minimum(np.searchsorted(folds.classes, y), len(folds.classes) - 1)
        weights = weights * (folds.classes[self._codes] == y)  # a class of weight zero is not among them
        class_weight = folds.template.class_weight
        costs = weights * class_costs(class_weight, folds.classes, self._codes, weights)[self._codes]
        self._shares = costs / costs.sum()
        self._split = np.repeat(np.arange(len(folds)), [len(labels) for labels, _ in self._truths])
        self._split_shares = np.maximum(np.bincount(self._split, self._shares), 1e-300)

    def mark(self, decisions: list[Array]) -> Marks:
        """`decisions` has the values of each split's held-out rows."""
        decision = np.concatenate(decisions)
        wrong = self._shares * (labels_for(decision, np.arange(len(self._folds.classes))) != self._codes)
        # The smooth error counts Φ(−2z) for a row whose margin is z standard deviations.
        lead = margins(decision, self._codes)
        spread = np.sqrt(self._shares @ (lead - self._shares @ lead) ** 2)
        smooth = self._shares * ndtr(-2 * lead / max(spread, 1e-9))
        if self._scorer is None:
            splits = 1 - np.bincount(self._split, smooth if self._smooth else wrong) / self._split_shares
        else:
            splits = np.array([self._score(index, values) for index, values in enumerate(decisions)])
        return Marks(splits, float(wrong.sum()), float(smooth.sum()))

    def prefers(self, new: Marks, old: Marks) -> bool:
        """Whether `new` is better by enough to matter: in the user's score, or else in the smooth error."""
        if self._scorer is not None and abs(new.score - old.score) > 1e-12:
            return new.score > old.score
        return new.smooth < (1 - _LEAST_GAIN) * old.smooth

    def _score(self, index: int, decision: Array) -> float:
        assert self._scorer is not None
        y, weights = self._truths[index]
        weighted = {"sample_weight": weights} if np.ptp(weights) else {}
        X = self._folds.prepared(index).held_out
        score = float(self._scorer(_Replay(self._folds.classes, decision), X, y, **weighted))
        if not np.isfinite(score):
            raise InputError(f"scoring gave {score} on split {index}: does that split hold every class?")
        return score
