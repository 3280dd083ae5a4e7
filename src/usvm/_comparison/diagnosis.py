"""`diagnose`: will a Universum help?"""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import check_is_fitted

from usvm._comparison.assessment import Diagnosis, assess, ranked
from usvm._comparison.conditions import Placement, Separation, project
from usvm._comparison.sample import Sample
from usvm._comparison.trial import trial_findings
from usvm._errors import InputError
from usvm._estimators.wrapper import WithUniversum, last_step
from usvm._evaluation.splits import split_rows
from usvm._open_set.estimator import OpenSetClassifier
from usvm._types import Array, RawRows
from usvm._universum import Candidates

_ENOUGH = 500  # held-out rows; no more folds are fitted once there are this many


def diagnose(
    fitted_svm: Any, X: RawRows, y: Any, U: Any, *, groups: Any = None, groups_universum: Any = None
) -> Diagnosis:
    """Forecast whether a Universum will help a plain SVM, and rank several.

    A quick trial on held-out rows gives the verdict, and says "unclear" where it cannot tell. The SVM's
    decision values explain it: a Universum has most to teach when the labelled rows are separable, and its
    own values are symmetric about zero and widely spread. `compare` is the measurement.

    Parameters
    ----------
    fitted_svm : classifier
        A tuned plain SVM, or a pipeline that ends in one. Of a `UniversumSVCCV`, its ``svm_`` is used.
    X, y : rows and labels
        What it was trained on.
    U : rows, generator or dict
        The Universum, or named ones to rank. Generators run with a fixed seed.
    groups : array, default=None
        Rows of one group are held out together.
    groups_universum : array or dict, default=None
        The groups of the rows of U, which are held out with their group; a dict beside a dict.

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
    svm, labelled = _plain_svm(fitted_svm), Sample.of(X, y, groups)
    candidates = Candidates.of(U, None, groups_universum)
    if not candidates:
        raise InputError("There is no Universum to diagnose: U has no rows.")
    if groups_universum is not None and groups is None:
        raise InputError("groups_universum needs groups, the groups of the labelled rows.")
    if not set(svm.classes_.tolist()) <= set(labelled.y.tolist()):
        raise InputError(f"y must be what the SVM was trained on, whose classes are {svm.classes_.tolist()}.")
    trained, projected = project(svm, labelled, candidates, seed=0)
    separation = Separation.of(svm, trained, *_on_new_rows(svm, labelled))
    findings = trial_findings(svm, labelled, candidates)
    assessments = [
        assess(name, findings[name], separation, Placement.of(svm, values, separation.reach))
        for name, values in projected.items()
    ]
    return ranked(separation, assessments)


def _plain_svm(model: Any) -> Any:
    """The SVM and any transformers before it, out of whatever searches and wrappers hold them."""
    *transformers, svm = _steps(model)
    if getattr(svm, "n_universum_", 0) and svm.C_universum:
        raise InputError("diagnose reads a plain SVM, but this model was trained with a Universum.")
    return make_pipeline(*transformers, svm) if transformers else svm


def _steps(model: Any) -> list[Any]:
    check_is_fitted(model)
    if isinstance(model, Pipeline):
        front = [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
        return [*front, *_steps(model[-1])]
    if isinstance(model, WithUniversum | OpenSetClassifier):
        if model.estimator_ is None:
            raise InputError("diagnose reads an SVM, and a model of one class has none.")
        return _steps(model.estimator_)
    for inner in "svm_", "best_estimator_":
        if hasattr(model, inner):
            return _steps(getattr(model, inner))
    return [model]


def _on_new_rows(svm: Any, labelled: Sample) -> tuple[Array | None, float | None]:
    """The decision values and the error on rows that copies of the SVM did not see."""
    if getattr(last_step(svm), "kernel", None) == "precomputed":
        return None, None
    decisions: list[Array] = []
    wrong: list[bool] = []
    for train, held in split_rows(5, labelled.X, labelled.y, labelled.groups, seed=0):
        seen, new = labelled.take(train), labelled.take(held)
        if len(np.unique(seen.y)) > 1 and len(wrong) < _ENOUGH:
            copy = clone(svm).fit(seen.X, seen.y)
            wrong += (copy.predict(new.X) != new.y).tolist()
            if len(copy.classes_) == len(svm.classes_):
                decisions.append(copy.decision_function(new.X))
    return np.concatenate(decisions) if decisions else None, float(np.mean(wrong)) if wrong else None
