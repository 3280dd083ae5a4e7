"""The user's `scoring`: scikit-learn's scorers, or a function."""

from inspect import signature
from typing import Any

import numpy as np
from sklearn import metrics

from usvm._runtime.errors import InputError
from usvm._runtime.types import Array, RawRows

OF_ONE_CLASS = "f1", "precision", "recall", "jaccard", "average_precision"  # these need a positive class


def _for_positive(scoring: Any, label: Any) -> Any:
    """Return a scorer for this positive label if `scoring` needs one, and otherwise `scoring` unchanged."""
    if scoring not in OF_ONE_CLASS:
        return scoring
    method = "decision_function" if scoring == "average_precision" else "predict"
    quiet = {} if scoring == "average_precision" else {"zero_division": 0}
    return metrics.make_scorer(
        getattr(metrics, f"{scoring}_score"), response_method=method, pos_label=label, **quiet
    )


def scorer_for(scoring: Any, classes: Array, positive: Any) -> Any:
    """Validate a scorer's name, and give the scorer the classes or the positive label if it needs them."""
    if isinstance(scoring, str) and scoring not in metrics.get_scorer_names():
        raise InputError(
            f"scoring {scoring!r} is not one of scikit-learn's scorers, such as accuracy, "
            "balanced_accuracy, f1_macro and roc_auc.",
            "scoring",
        )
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
    """Whether `scoring` is the user's own function. scikit-learn's scorers need only the decision values."""
    return callable(scoring) and not type(scoring).__module__.startswith("sklearn.metrics")


def takes_weights(scoring: Any) -> bool:
    """Whether `scoring` accepts `sample_weight`. A user's function or `make_scorer` metric may not."""
    function = getattr(scoring, "_score_func", scoring)
    return not callable(function) or "sample_weight" in signature(function).parameters


def call_scorer(scorer: Any, model: Any, X: RawRows, y: Any, weights: Array) -> float:
    weighted = {"sample_weight": weights} if np.ptp(weights) else {}
    try:
        signature(scorer).bind(model, X, y, **weighted)
    except TypeError as error:
        arguments = ", ".join(["model", "X", "y", *weighted])
        raise InputError(
            f"scoring is called as scoring({arguments}), but this function does not take those arguments. "
            "Wrap a metric such as f1_score in sklearn.metrics.make_scorer.",
            "scoring",
        ) from error
    try:
        score = float(scorer(model, X, y, **weighted))
    except ValueError as error:
        raise InputError(f"scoring cannot score these held-out rows: {error}", "scoring") from error
    if not np.isfinite(score):
        raise InputError(f"scoring gave {score} on a split: does each split hold every class?", "scoring")
    return score
