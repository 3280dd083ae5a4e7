"""The quick trial behind `diagnose`: least squares with and without each Universum, on held-out rows."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from usvm._comparison.assessment import Finding
from usvm._comparison.sample import Sample
from usvm._estimators.wrapper import last_step
from usvm._search.auto import SEARCHED_ROWS
from usvm._search.estimator import UniversumSVCCV, fit_search
from usvm._universum import Candidates

# Of the share of the held-out loss that a Universum cuts. Set on `FITTED_ON` of benchmarks/diagnosis.py.
LIKELY_FROM = 0.1
UNLIKELY_BELOW = 0.01

_MEASURE = "Use compare to measure it."


def trial_findings(svm: Any, labelled: Sample, candidates: Candidates) -> dict[str, Finding]:
    """The trial has the SVM's kind of kernel, its class weights and its preprocessing."""
    last = last_step(svm)
    if getattr(last, "kernel", None) == "precomputed":
        untried = Finding(0.0, False, f"Unclear: a precomputed kernel allows no trial. {_MEASURE}")
        return {one.name: untried for one in candidates}
    kernel = getattr(last, "kernel", "linear")
    search = UniversumSVCCV(
        kernel="rbf" if kernel == "sigmoid" else kernel,
        coef0=getattr(last, "coef0", 0.0),
        class_weight=getattr(last, "class_weight", None),
        preprocessor=_front(svm),
        loss="squared",
        random_state=0,
    )
    if len(labelled) > SEARCHED_ROWS:
        labelled = labelled.take(np.sort(np.random.default_rng(0).permutation(len(labelled))[:SEARCHED_ROWS]))
    tuning = fit_search(search, labelled.X, labelled.y, X_universum=candidates, groups=labelled.groups)
    plain = tuning.held_out("").score.loss
    return {one.name: _finding(1 - tuning.held_out(one.name).score.loss / plain) for one in candidates}


def _front(model: Any) -> Any:
    """The transformers before the SVM."""
    if not isinstance(model, Pipeline):
        return None
    return model[0] if len(model) == 2 else model[:-1]


def _finding(gain: float) -> Finding:
    trial = f"in a quick trial it {'cut' if gain >= 0 else 'raised'} the held-out loss by {abs(gain):.0%}"
    if gain >= LIKELY_FROM:
        return Finding(gain, True, f"Likely to help: {trial}.")
    if gain < UNLIKELY_BELOW:
        return Finding(gain, False, f"Unlikely to help: {trial}.")
    return Finding(gain, False, f"Unclear: {trial}, which is too little to go by. {_MEASURE}")
