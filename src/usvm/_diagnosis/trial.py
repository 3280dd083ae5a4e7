"""The quick trial behind `diagnose`: least squares with and without each Universum, on held-out rows."""

from dataclasses import replace

from usvm._diagnosis.assessment import Verdict
from usvm._estimators.classifier import chained
from usvm._model.model import Model
from usvm._search.auto import SEARCHED_ROWS
from usvm._search.estimator import UniversumSVCCV, tune
from usvm._task.task import Task

# Of the share of the held-out loss that a Universum cuts. Set on `FITTED_ON` of benchmarks/diagnosis.py.
LIKELY_FROM = 0.1
UNLIKELY_BELOW = 0.01

_MEASURE = "Use compare to measure it."


def trial_verdicts(svm: Model, task: Task) -> dict[str, Verdict]:
    """The trial has the SVM's kind of kernel, its class weights and its preprocessing."""
    last = svm.classifier
    if getattr(last, "kernel", None) == "precomputed":
        untried = Verdict(0.0, False, f"Unclear: a precomputed kernel allows no trial. {_MEASURE}")
        return {one.name: untried for one in task.candidates}
    kernel = getattr(last, "kernel", "linear")
    search = UniversumSVCCV(
        kernel="rbf" if kernel == "sigmoid" else kernel,
        coef0=getattr(last, "coef0", 0.0),
        class_weight=getattr(last, "class_weight", None),
        preprocessor=chained(svm.transformers),
        loss="squared",
        random_state=0,
    )
    tuning = tune(search, replace(task, labelled=task.labelled.sample(SEARCHED_ROWS, seed=0)))
    plain = tuning.svm.score.loss
    return {one.name: _verdict(1 - tuning.trial(one.name).score.loss / plain) for one in task.candidates}


def _verdict(gain: float) -> Verdict:
    trial = f"in a quick trial it {'cut' if gain >= 0 else 'raised'} the held-out loss by {abs(gain):.0%}"
    if gain >= LIKELY_FROM:
        return Verdict(gain, True, f"Likely to help: {trial}.")
    if gain < UNLIKELY_BELOW:
        return Verdict(gain, False, f"Unlikely to help: {trial}.")
    return Verdict(gain, False, f"Unclear: {trial}, which is too little to go by. {_MEASURE}")
