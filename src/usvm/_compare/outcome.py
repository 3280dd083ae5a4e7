"""The results of one model (`Outcome`), and of both models in one draw (`Draw`). Errors are fractions."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

MODELS = {"svm": "SVM", "usvm": "U-SVM"}


@dataclass(frozen=True)
class Outcome:
    """One model's results in a comparison, for one train/test split or averaged over the splits.

    Attributes
    ----------
    train_error, test_error : float
        The error rates on the training rows and on the test rows.
    weighted_error : float
        The test error with each row weighted by the cost of its class.
    class_errors : dict
        The test error within each class. The keys are the labels as strings.
    n_support, n_universum_support : float
        The numbers of support vectors among the labelled rows and among the Universum's rows. With a squared
        loss every row is a support vector.
    params : dict
        The parameters that the search chose. With several splits, those of the first split.
    metrics : dict or None
        Computed from the pooled test predictions of all splits; None for a single split. It has
        ``balanced_accuracy``, ``roc_auc`` and, with two classes, ``sensitivity`` and ``specificity``;
        ``intervals``, the 95% confidence intervals of these and of the test errors; and ``confusion``, the
        confusion matrix, with a row for each true label in the order of ``labels``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from usvm import compare
    >>> outcome = compare(*load_iris(return_X_y=True), random_state=0).svm
    >>> [sum(row) for row in outcome.metrics["confusion"]]
    [50, 50, 50]
    """

    train_error: float
    test_error: float
    weighted_error: float
    class_errors: dict[str, float]
    n_support: float
    n_universum_support: float
    params: dict[str, Any]
    metrics: dict[str, Any] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Draw:
    """Both models of a comparison, on one split into training and test rows.

    Attributes
    ----------
    svm, usvm : Outcome
        The plain SVM, and the model that the search chose.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from usvm import compare
    >>> draws = compare(*load_iris(return_X_y=True), random_state=0).draws
    >>> [draw.svm.test_error < 0.2 for draw in draws]
    [True, True, True, True, True]
    """

    svm: Outcome
    usvm: Outcome


def took_pile(draw: Draw) -> bool:
    return "C_unlabelled" in draw.usvm.params


def metrics_of(outcome: Outcome) -> dict[str, Any]:
    """Return the metrics of a comparison's `svm` or `usvm`, for which they are never None."""
    assert outcome.metrics is not None
    return outcome.metrics


def errors_by_class(metrics: dict[str, Any]) -> dict[str, float]:
    """Return each class's error rate, from the confusion matrix of the pooled test predictions."""
    rows = enumerate(zip(metrics["labels"], metrics["confusion"], strict=True))
    return {label: 1 - counts[place] / sum(counts) for place, (label, counts) in rows if sum(counts)}


def mean_outcome(outcomes: Sequence[Outcome], sizes: Sequence[int], metrics: dict[str, Any]) -> Outcome:
    """Average the draws. For the test errors, a draw counts by its number of test rows, given in `sizes`."""
    means: dict[str, Any] = {
        name: statistics.mean(getattr(outcome, name) for outcome in outcomes)
        for name in ("train_error", "n_support", "n_universum_support")
    }
    for name in "test_error", "weighted_error":
        means[name] = statistics.fmean([getattr(outcome, name) for outcome in outcomes], sizes)
    return Outcome(**means, class_errors=errors_by_class(metrics), params=outcomes[0].params, metrics=metrics)
