"""How good held-out decisions are."""

from collections.abc import Sequence
from functools import cached_property
from inspect import signature
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin

from usvm._engine.engine import Outputs
from usvm._errors import InputError
from usvm._estimators.inputs import costs_of
from usvm._evaluation.log_loss import log_losses
from usvm._evaluation.splits import Split
from usvm._evaluation.threshold import KnownScores
from usvm._model.calibration import Calibration, doubt_of
from usvm._model.labels import labels_for
from usvm._task.task import Task
from usvm._types import Array, RawRows

_LIFTS = 1.0, 0.75, 0.5, 0.25  # from treating all classes as equally frequent, towards their true shares
_UNEVEN = 1.5  # the largest class over the smallest
_WORTH_A_SHIFT = 0.01  # of the score
_ROUNDING = 1e-9  # of a decision value, so that rows that equal the one on the threshold are caught
OF_ONE_CLASS = "f1", "precision", "recall", "jaccard", "average_precision"  # scores


class Aim(NamedTuple):
    """The search's parameters of these names."""

    scoring: Any = None
    sensitivity: float | None = None
    positive: Any = None

    @property
    def is_few_errors(self) -> bool:
        """A model that is chosen for another aim may rightly err more than guessing does."""
        return self.scoring in (None, "accuracy") and self.sensitivity is None


def _for_positive(scoring: Any, label: Any) -> Any:
    """The scorer for this positive class, where `scoring` names one that speaks of a single class."""
    if scoring not in OF_ONE_CLASS:
        return scoring
    method = "decision_function" if scoring == "average_precision" else "predict"
    quiet = {} if scoring == "average_precision" else {"zero_division": 0}
    return metrics.make_scorer(
        getattr(metrics, f"{scoring}_score"), response_method=method, pos_label=label, **quiet
    )


def _for_classes(scoring: Any, classes: Array, positive: Any) -> Any:
    """Tell a named scorer what it cannot read from the held-out labels."""
    of_loss = {"response_method": "predict_proba", "greater_is_better": False}
    if scoring == "neg_log_loss":
        return metrics.make_scorer(metrics.log_loss, labels=classes, **of_loss)
    if len(classes) > 2:
        if scoring in ("f1", "precision", "recall", "jaccard", "roc_auc"):
            other = "roc_auc_ovr" if scoring == "roc_auc" else f"{scoring}_macro"
            raise InputError(
                f"scoring {scoring!r} is for two classes, but there are {len(classes)}: use {other!r}.",
                "scoring",
            )
        return scoring
    if scoring == "neg_brier_score":
        return metrics.make_scorer(metrics.brier_score_loss, pos_label=classes[1], **of_loss)
    if positive is None and 1 in classes.tolist():  # which scikit-learn takes for the positive one
        return scoring
    return _for_positive(scoring, classes[1] if positive is None else positive)


def needs_model(scoring: Any) -> bool:
    """Scikit-learn's scorers are functions of the decisions. Another may do anything with a model."""
    return callable(scoring) and not type(scoring).__module__.startswith("sklearn.metrics")


def takes_weights(scoring: Any) -> bool:
    """A function of the user's, or the metric inside a `make_scorer`, may not."""
    function = getattr(scoring, "_score_func", scoring)
    return not callable(function) or "sample_weight" in signature(function).parameters


def call_scorer(scorer: Any, model: Any, X: RawRows, y: Any, weights: Array) -> float:
    weighted = {"sample_weight": weights} if np.ptp(weights) else {}
    try:
        signature(scorer).bind(model, X, y, **weighted)
    except TypeError as error:
        arguments = ", ".join(["model", "X", "y", *weighted])
        raise InputError(
            f"scoring is called as scoring({arguments}), which this function does not take. "
            "A metric such as f1_score goes through sklearn.metrics.make_scorer.",
            "scoring",
        ) from error
    try:
        score = float(scorer(model, X, y, **weighted))
    except ValueError as error:
        raise InputError(f"scoring cannot score these held-out rows: {error}", "scoring") from error
    if not np.isfinite(score):
        raise InputError(f"scoring gave {score} on a split: does each split hold every class?", "scoring")
    return score


class _OfDecisions(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The classifier whose input rows are decision values."""

    def __init__(self, score: "Score", shift: Array | None) -> None:
        self.classes_, self._score, self._shift = score.scorer.classes, score, shift

    def fit(self, X: Array, y: Any) -> Self:
        return self

    def decision_function(self, X: Array) -> Array:
        return X

    def predict(self, X: Array) -> Array:
        return labels_for(_shifted(X, self._shift), self.classes_)

    def predict_proba(self, X: Array) -> Array:
        return self._score.calibration.probabilities(X)


def _shifted(decisions: Array, shift: Array | None) -> Array:
    return decisions if shift is None else decisions + shift


class Scorer:
    """The held-out rows of all splits, one split after another, and how to score decisions on them.

    That is by `scoring`; by default by accuracy, or if `smooth` by docs/methods/search.md's smooth accuracy.
    """

    def __init__(
        self, task: Task, splits: Sequence[Split], parameters: dict[str, Any], aim: Aim, smooth: bool
    ) -> None:
        self.aim, scoring = aim, aim.scoring
        if isinstance(scoring, str) and scoring not in metrics.get_scorer_names():
            raise InputError(
                f"scoring {scoring!r} is not one of scikit-learn's scorers, such as accuracy, "
                "balanced_accuracy, f1_macro and roc_auc.",
                "scoring",
            )
        class_weight, self._has_intercept = parameters["class_weight"], parameters["fit_intercept"]
        rows, held = task.labelled, np.concatenate([positions for _, positions in splits])
        if task.validation is None:
            self.rows, self.positions = rows, held
            self.splits = np.repeat(np.arange(len(splits)), [len(positions) for _, positions in splits])
            # Whether each row's split trains on its class.
            self.is_learnt = np.concatenate(
                [np.isin(rows.codes[own], rows.codes[train]) for train, own in splits]
            )
        else:
            self.rows, self.positions = task.validation, np.arange(len(task.validation))
            self.splits, self.is_learnt = np.zeros(len(self.rows), int), np.ones(len(self.rows), bool)
        self.codes, self.weights = self.rows.codes[self.positions], self.rows.weights[self.positions]
        self.classes, self.class_weight, self.smooth = rows.classes, class_weight, smooth
        self.scoring = _for_classes(scoring, rows.classes, aim.positive)
        self.sensitivity = aim.sensitivity
        self.positive = 1 if aim.positive is None else rows.classes.tolist().index(aim.positive)
        if aim.sensitivity is not None and self.positive not in self.codes[self.weights > 0]:
            raise InputError("sensitivity needs held-out rows of the positive class.", "sensitivity")
        costs = costs_of(rows.classes[self.codes], self.weights, class_weight)
        self.shares: Array = costs / costs.sum()  # of each row in a mean
        self.counts = self.weights / min(self.weights.mean(), 1)  # how many rows each stands for
        # One split may not hold a rare class. Each class also gets its part of one more row.
        source, count = self.rows, len(rows.classes)
        totals = np.bincount(source.codes, source.weights, count) / source.weights.sum() * self.counts.sum()
        self.class_shares: Array = (totals + 1 / count) / (totals.sum() + 1)
        # Where a split lacks a class, as with leave-one-out, most scores need all splits together.
        pairs = np.unique([self.splits, self.codes], axis=1)
        self.lacks_classes = pairs.shape[1] < len(splits) * len(np.unique(self.codes))

    @property
    def moves_threshold(self) -> bool:
        """Not if the user has placed it with costs, nor if the most probable class is the best answer."""
        is_of_decisions = not (self.aim.is_few_errors or needs_model(self.scoring))
        is_uneven = self.class_shares.max() > _UNEVEN * self.class_shares.min()
        is_free = self.smooth and self._has_intercept and not self.class_weight
        return bool(is_free and is_of_decisions and is_uneven)

    def missed_by(self, decisions: Array) -> Array:
        """Whether each row's decision values name another class than its own."""
        return np.asarray(labels_for(decisions, np.arange(len(self.classes))) != self.codes)

    def by_split(self, values: Array, weights: Array) -> Array:
        """The weighted mean of each split."""
        return np.asarray(np.bincount(self.splits, weights * values) / np.bincount(self.splits, weights))


class Score:
    """Each measure is computed when it is first needed."""

    def __init__(self, scorer: Scorer, outputs: Outputs) -> None:
        self.scorer, self._outputs = scorer, outputs

    @cached_property
    def values(self) -> Array:
        """The decision values, fit for pooling.

        Holding out rows of one class tilts a model against that class, so much that noise would seem to be
        predicted perfectly wrong. Where splits lack classes, their models are brought to one level.
        That would give a row away if the split has never seen its class, so such a row stays as it is.
        """
        values, levels, scorer = self._outputs.values, self._outputs.levels, self.scorer
        if not scorer.lacks_classes:
            return values
        return np.where(scorer.is_learnt, (values - levels + levels.mean(axis=0)).T, values.T).T

    @cached_property
    def _wrong(self) -> Array:
        return self.scorer.missed_by(self._outputs.values)

    @property
    def error(self) -> float:
        """Of the splits' own models, over all held-out rows, weighted by their costs."""
        return float(self.scorer.shares @ self._wrong)

    @property
    def reported_error(self) -> float:
        """The error of the values that were scored; NaN if no class has a row to spare.

        A choice made on levelled values may be a flat model, which its splits' tilt alone makes wrong.
        """
        scorer = self.scorer
        if not scorer.is_learnt.any():
            return np.nan
        by_accuracy = scorer.scoring == "accuracy" or (scorer.scoring is None and not scorer.smooth)
        if (by_accuracy or needs_model(scorer.scoring)) and self.shift is None:
            return self.error
        return float(scorer.shares @ self.missed)

    @property
    def missed(self) -> Array:
        """Whether each row gets another class than its own, at the model's threshold."""
        return self.scorer.missed_by(_shifted(self.values, self.shift))

    @property
    def towards_positive(self) -> Array:
        """The values of two classes, with the sign that makes those of the positive one high."""
        return self.values if self.scorer.positive else -self.values

    @cached_property
    def positives(self) -> KnownScores:
        scorer = self.scorer
        own = (scorer.codes == scorer.positive) & (scorer.weights > 0)
        units = scorer.rows.units[scorer.positions[own]]
        return KnownScores(self.towards_positive[own], scorer.weights[own], units, scorer.codes[own])

    @cached_property
    def losses(self) -> Array:
        """Each row's log loss, in a unit in which guessing evenly loses as much as it errs."""
        scorer, count = self.scorer, len(self.scorer.classes)
        losses = log_losses(self.values, scorer.codes, scorer.shares, doubt_of(scorer.counts.sum()))
        return np.asarray(losses * (1 - 1 / count) / np.log(count))

    @property
    def loss(self) -> float:
        return float(self.scorer.shares @ self.losses)

    @cached_property
    def calibration(self) -> Calibration:
        scorer = self.scorer
        return Calibration.fit(
            self.values, scorer.codes, scorer.counts, scorer.class_shares, agrees=not scorer.class_weight
        )

    @cached_property
    def shift(self) -> Array | None:
        """What to add to the decision values for a sensitivity; or for the user's score, if that raises it.

        A score such as balanced accuracy wants a rare class answered more often than it is the most probable.
        """
        scorer = self.scorer
        if scorer.sensitivity is not None:
            threshold = self.positives.threshold(1 - scorer.sensitivity) - _ROUNDING
            return np.array([-threshold if scorer.positive else threshold])
        if not scorer.moves_threshold or not self.calibration.slope:
            return None
        shifts = [self.calibration.shift(scorer.class_shares, lift) for lift in _LIFTS]
        scores = [self._of_rows(slice(None), shift) for shift in shifts]
        is_worth_it = max(scores) > self._of_rows(slice(None), None) + _WORTH_A_SHIFT
        return shifts[np.argmax(scores)] if is_worth_it else None

    def _of_rows(self, rows: Array | slice, shift: Array | None) -> float:
        scorer = self.scorer
        function, y = metrics.get_scorer(scorer.scoring), scorer.classes[scorer.codes[rows]]
        return call_scorer(function, _OfDecisions(self, shift), self.values[rows], y, scorer.weights[rows])

    @cached_property
    def splits(self) -> Array:
        """The score on each split; higher is better."""
        scorer, count = self.scorer, self.scorer.splits[-1] + 1
        if self._outputs.scores is not None:
            return np.array(self._outputs.scores)
        if scorer.scoring is None:
            return 1 - scorer.by_split(self.losses if scorer.smooth else self._wrong, scorer.shares)
        if scorer.scoring == "accuracy":
            return 1 - scorer.by_split(self._wrong, scorer.weights)
        if scorer.lacks_classes:
            return np.full(count, self._of_rows(slice(None), self.shift))
        return np.array([self._of_rows(scorer.splits == split, self.shift) for split in range(count)])

    @property
    def mean(self) -> float:
        return float(self.splits.mean())

    def gain_over(self, other: "Score", in_error: bool = False) -> tuple[float, float]:
        """By how much the log loss, or else the error, is lower; and the standard error of that."""
        shares = self.scorer.shares
        gains = 1.0 * other.missed - self.missed if in_error else other.losses - self.losses
        gain = float(shares @ gains)
        return gain, float(np.linalg.norm(shares * (gains - gain) / np.sqrt(self.scorer.counts)))
