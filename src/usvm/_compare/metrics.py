"""The pooled test predictions of all draws, and the metrics and curves computed from them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_curve

from usvm._compare.interval import Design, difference_interval, share_interval
from usvm._runtime.types import Array

_FEWEST_IN_BAND = 5


@dataclass(frozen=True, eq=False)
class Predictions:
    """The pooled test predictions of all draws. A label's *code* is its index in `labels`."""

    labels: Array  # the classes, and any other label of a test row, sorted
    positive: int | None  # the positive class's code; None with more than two classes
    design: Design
    truth: Array  # the true labels, as codes
    costs: Array  # the cost of a mistake on each row; the mean is 1 in each draw
    codes: dict[str, Array]  # the predictions of "svm" and "usvm"
    probabilities: dict[str, Array]  # for "svm" and "usvm", with a column for each label

    def losses(self, codes: Array) -> Array:
        return np.asarray(self.costs * (codes != self.truth))

    def difference(self, codes: Array, baseline: Array) -> tuple[float, tuple[float, float]]:
        """Return the mean loss of `codes` minus that of `baseline`, and its confidence interval."""
        differences = self.losses(codes) - self.losses(baseline)
        interval = difference_interval(self.design, differences, self.losses(baseline))
        return round(float(differences.mean()), 15), interval


class _Share(NamedTuple):
    """A proportion, with the other arguments that `share_interval` needs for it."""

    value: float
    influence: Array
    counted: Array | slice = slice(None)


def metrics(predictions: Predictions, model: str) -> dict[str, Any]:
    """Return a model's `Outcome.metrics`. A metric is None if the test rows lack a class that it needs."""
    codes, truth = predictions.codes[model], predictions.truth
    right = codes == truth
    shares = {
        "balanced_accuracy": _mean_of([_rate(right, truth == code) for code in np.unique(truth)]),
        "roc_auc": _auc(predictions, model),
    }
    if (positive := predictions.positive) is not None:
        is_positive = truth == positive
        shares["sensitivity"] = _rate(right, is_positive) if is_positive.any() else None
        shares["specificity"] = None if is_positive.all() else _rate(codes != positive, ~is_positive)
    errors = {
        "test_error": _error(~right),
        "weighted_error": _error(predictions.losses(codes)),
    }
    size = len(predictions.labels)
    confusion = np.bincount(truth * size + codes, minlength=size**2).reshape(size, size)
    return {
        **{name: None if share is None else share.value for name, share in shares.items()},
        "intervals": {
            name: None if share is None else list(share_interval(predictions.design, *share))
            for name, share in (errors | shares).items()
        },
        "labels": [str(label) for label in predictions.labels],
        "confusion": confusion.tolist(),
    }


def roc(predictions: Predictions, model: str) -> tuple[Array, Array]:
    """Return the false and true positive rates. With more than two classes, the mean one-vs-rest curve."""
    curves = [roc_curve(truth, scores) for truth, scores in _against_the_rest(predictions, model)]
    if len(curves) == 1:
        return curves[0][0], curves[0][1]
    grid = np.linspace(0, 1, 201) ** 3  # denser near 0, where an ROC curve bends most
    rates = np.mean([np.interp(grid, false, true) for false, true, _ in curves], axis=0)
    return np.append(0, grid), np.append(0, rates)


def precision_recall(predictions: Predictions, model: str) -> tuple[Array, Array, float]:
    """Return the recalls in decreasing order, their precisions, and the average precision.

    With more than two classes, the precisions are means over the one-vs-rest problems.
    """
    problems = _against_the_rest(predictions, model)
    curves = [precision_recall_curve(truth, scores)[:2] for truth, scores in problems]
    average = float(np.mean([average_precision_score(truth, scores) for truth, scores in problems]))
    if len(curves) == 1:
        return curves[0][1], curves[0][0], average
    grid = np.linspace(1, 0.005, 200)
    # Each class's precision at the highest threshold that reaches the recall.
    precisions = [
        precision[np.searchsorted(-recall, -grid, side="right") - 1] for precision, recall in curves
    ]
    return grid, np.mean(precisions, axis=0), average


def calibration(predictions: Predictions, model: str) -> Array:
    """Return the mean probability, observed frequency and its interval for each bin that has enough rows."""
    said = predictions.codes[model]
    if predictions.positive is not None:
        said = np.full(len(said), predictions.positive)
    given = predictions.probabilities[model][np.arange(len(said)), said]
    n_bands = 10 if len(set(predictions.design.rows)) > 1000 else 5
    bands = np.minimum(given * n_bands, n_bands - 1).astype(int)
    sizes = np.bincount(bands)
    points = []
    for band in np.flatnonzero(sizes >= min(_FEWEST_IN_BAND, sizes.max())):
        among = bands == band
        share = _rate(said == predictions.truth, among)
        points.append([given[among].mean(), share.value, *share_interval(predictions.design, *share)])
    return np.array(points)


def _against_the_rest(predictions: Predictions, model: str) -> list[tuple[Array, Array]]:
    """Return the binary truth and probabilities for the positive class, or else for each tested class."""
    present = np.unique(predictions.truth).tolist()
    if len(present) < 2:
        return []
    codes = [code for code in present if predictions.positive in (None, code)]
    return [(predictions.truth == code, predictions.probabilities[model][:, code]) for code in codes]


def _error(losses: Array) -> _Share:
    mean = min(float(losses.mean()), 1.0)
    return _Share(mean, (losses - mean) / len(losses))


def _rate(hits: Array, among: Array) -> _Share:
    rate = float(hits[among].mean())
    return _Share(rate, among * (hits - rate) / among.sum(), among)


def _mean_of(shares: list[_Share]) -> _Share:
    value = float(np.mean([share.value for share in shares]))
    return _Share(value, np.mean([share.influence for share in shares], axis=0))


def _auc(predictions: Predictions, model: str) -> _Share | None:
    areas = [_area(scores, truth) for truth, scores in _against_the_rest(predictions, model)]
    return _mean_of(areas) if areas else None


def _area(scores: Array, positive: Array) -> _Share:
    """Return the AUC, from each row's share of correctly ranked pairs (DeLong et al., 1988)."""
    above = _share_below(scores[positive], scores[~positive])
    below = 1 - _share_below(scores[~positive], scores[positive])
    area = float(above.mean())
    influence = np.empty(len(scores))
    influence[positive] = (above - area) / len(above)
    influence[~positive] = (below - area) / len(below)
    return _Share(area, influence)


def _share_below(values: Array, others: Array) -> Array:
    """For each value, the share of the others that lie below it. A tie counts half."""
    others = np.sort(others)
    places = np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")
    return np.asarray(places / (2 * len(others)))
