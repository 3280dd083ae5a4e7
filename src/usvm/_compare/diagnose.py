"""`diagnose`: will a Universum help?"""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from usvm._compare.diagnosis import Diagnosis, Projection, Verdict, decide, explained, project, sampled
from usvm._features.steps import preprocessor_of
from usvm._learn.estimators.classifier import model_of
from usvm._learn.estimators.holding import estimator_holding
from usvm._learn.prepare import Prepared, prepare
from usvm._learn.search.search import Search
from usvm._learn.search.sizes import SEARCHED_ROWS
from usvm._learn.settings import SearchSettings
from usvm._learn.task.candidates import Candidates
from usvm._learn.task.examples import Examples
from usvm._learn.task.splits import folds_of
from usvm._learn.task.task import Task
from usvm._learn.train import Trained, train
from usvm._model.inputs import read_rows
from usvm._model.model import Model
from usvm._runtime.errors import InputError
from usvm._runtime.rows import features_of
from usvm._runtime.types import Array, RawRows

# Limits on the fraction by which a Universum lowers the held-out loss.
# They were chosen on the tasks in `FITTED_ON` of benchmarks/diagnosis.py.
LIKELY_FROM = 0.1
UNLIKELY_BELOW = 0.01

_MEASURE = "Use compare to measure it."
_ENOUGH = 500  # held-out rows; no more folds are fitted once there are this many


def diagnose(
    fitted_svm: Any, X: RawRows, y: Any, U: Any, *, groups: Any = None, groups_universum: Any = None
) -> Diagnosis:
    """Estimate whether a Universum will help a plain SVM, and rank several candidates.

    The verdict comes from a quick trial on held-out rows, and is "unclear" when the effect is too small to
    judge. The SVM's decision values explain the verdict: a Universum helps most when the labelled rows are
    separable, and the Universum's decision values are symmetric about zero and widely spread. Use `compare`
    to measure the effect.

    Parameters
    ----------
    fitted_svm : classifier
        A tuned plain SVM, or any model that contains one. For a `UniversumSVCCV`, its ``svm_`` is used.
    X, y : rows and labels
        The data that the SVM was trained on.
    U : rows, generator or dict
        The Universum, or a dict of named candidates to rank. Generators run with a fixed seed.
    groups : array, default=None
        Rows of one group are held out together.
    groups_universum : array or dict, default=None
        The groups of the rows of U, which are held out with their group. If U is a dict, this is one too.

    Returns
    -------
    Diagnosis
        A verdict on each Universum, the most promising first.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from usvm import UniversumSVC, diagnose
    >>> X, y = load_digits(return_X_y=True)
    >>> two = (y == 5) | (y == 8)
    >>> svm = UniversumSVC(C=10).fit(X[two], y[two])
    >>> diagnose(svm, X[two], y[two], {"threes": X[y == 3]}).ranking
    ['threes']
    """
    svm = model_of(fitted_svm, plain=True)
    if len(svm.classes) == 1:
        raise InputError("diagnose needs an SVM of two or more classes, but this model has only one class.")
    if svm.svm is not None and svm.svm.n_universum and svm.parameter("C_universum"):
        raise InputError("diagnose needs a plain SVM, but this model was trained with a Universum.")
    given = Task(Examples.labelled("X", X, y, groups=groups), Candidates.of(U, None, groups_universum))
    if not given.candidates:
        raise InputError("There is no Universum to diagnose: U has no rows.")
    if not set(svm.classes.tolist()) <= set(given.labelled.y.tolist()):
        raise InputError(f"y must be the SVM's training labels, whose classes are {svm.classes.tolist()}.")
    if svm.schema is not None:
        given = given.mapped(lambda rows: replace(rows, X=read_rows(svm, rows.X)[0]))
    elif not svm.transformers:
        _check_features(svm, X)
    task = Task.of(given.labelled, given.candidates)
    prepared = prepare(task, preprocessor_of(svm.transformers), svm.parameter("class_weight"))
    return diagnose_trained(prepared, train(prepared, svm))


def _check_features(svm: Model, X: RawRows) -> None:
    n_features, names = features_of(X)
    if svm.n_features not in (None, n_features):
        raise InputError(f"X has {n_features} features, but the SVM was trained on {svm.n_features}.")
    if names and svm.feature_names and names != svm.feature_names:
        raise InputError("The feature names of X must match those seen in training, in the same order.")


def diagnose_trained(prepared: Prepared, trained: Trained) -> Diagnosis:
    """Diagnose the task's candidate Universums, given a plain SVM trained on the task's labelled rows."""
    svm, encoding, task = trained.model, trained.encoding, prepared.task
    verdicts = _trial(svm, prepared)
    held_out, error = _on_new_rows(svm, task)
    universums = project(svm, encoding, sampled(task.candidates, seed=0), seed=0)
    projection = Projection(svm, decide(svm, encoding(task.labelled).X), held_out, universums)
    return explained(verdicts, projection, error)


def _trial(svm: Model, prepared: Prepared) -> dict[str, Verdict]:
    """Judge each Universum by tuning a least-squares model with and without it.

    The trial uses the SVM's kernel, class weights and preprocessing.
    """
    task, kernel = prepared.task, svm.parameter("kernel", "linear")
    if kernel == "precomputed":
        untried = Verdict(0.0, False, f"Unclear: no trial is possible with a precomputed kernel. {_MEASURE}")
        return {universum.name: untried for universum in task.candidates}
    settings = SearchSettings(
        kernel="rbf" if kernel == "sigmoid" else kernel,
        coef0=svm.parameter("coef0", 0.0),
        class_weight=prepared.class_weight,
        loss="squared",
        random_state=0,
    )
    sample = prepared.for_task(replace(task, labelled=task.labelled.sample(SEARCHED_ROWS, seed=0)))
    preprocessor = preprocessor_of(svm.transformers)  # try only the scaling that the SVM chose
    search = Search(replace(sample, preprocessor=preprocessor, scalings=[preprocessor]), settings)
    return {
        universum.name: _verdict(1 - search.best_with(universum.name).loss / search.plain.loss)
        for universum in task.candidates
    }


def _verdict(gain: float) -> Verdict:
    trial = "in a quick trial it changed the cross-validated log loss by less than 1%"
    if abs(gain) >= 0.01:
        verb = "lowered" if gain > 0 else "raised"
        trial = f"in a quick trial it {verb} the cross-validated log loss by {abs(gain):.0%}"
    if gain >= LIKELY_FROM:
        return Verdict(gain, True, f"Likely to help: {trial}.")
    if gain < UNLIKELY_BELOW:
        return Verdict(gain, False, f"Unlikely to help: {trial}.")
    return Verdict(gain, False, f"Unclear: {trial}, which is too little to rely on. {_MEASURE}")


def _on_new_rows(svm: Model, task: Task) -> tuple[Array | None, float | None]:
    """Cross-validate the SVM, and return its held-out decision values and error rate."""
    if svm.parameter("kernel") == "precomputed":
        return None, None
    if svm.foreign is None:
        estimator = estimator_holding(replace(svm.without_rejection(), schema=None))
    else:
        estimator = make_pipeline(preprocessor_of(svm.transformers), svm.foreign)
    decisions: list[Array] = []
    wrong: list[bool] = []
    for held, fold in folds_of(task):
        if len(fold.labelled.classes) > 1 and len(wrong) < _ENOUGH:
            refit = model_of(clone(estimator).fit(fold.labelled.X, fold.labelled.y))
            new = task.labelled.take(held)
            answers = refit.answer(new.X)
            wrong += (answers.labels != new.y).tolist()
            if len(refit.classes) == len(svm.classes):
                decisions.append(answers.decisions)
    return np.concatenate(decisions) if decisions else None, float(np.mean(wrong)) if wrong else None
