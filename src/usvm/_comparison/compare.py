"""`compare`: the main job. It joins the experiment, which never draws, to the report, which never fits."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length

from usvm._comparison import draws, experiment
from usvm._comparison.result import Result
from usvm._errors import InputError
from usvm._estimators import inputs
from usvm._estimators.parameters import check_parameters
from usvm._search import sources
from usvm._search.estimator import UniversumSVCCV
from usvm._search.folds import indexable
from usvm._types import Rows


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """What `compare` found. Print it for a table; a notebook shows the report. Errors are fractions.

    Attributes
    ----------
    svm, usvm : Outcome
        Means over the draws of ``train_error``, ``test_error``, ``weighted_error``, ``class_errors``,
        ``n_support`` and ``n_universum_support``, and the typical ``params``.
    difference : float
        The U-SVM's error minus the SVM's: negative where the Universum helped.
    interval : tuple of float
        Its confidence interval, at ``level``. It covers the noise of both the training and the test rows.
    metric : str
        Which error that is: the cost-weighted one if the classes have unequal costs.
    helped : bool
        Whether the whole interval is below zero.
    verdict : str
        The answer in plain words.
    draws : list
        The ``svm`` and ``usvm`` outcomes of each draw.
    search : UniversumSVCCV
        The fitted search of the first draw.
    diagnosis : Diagnosis
        From the first draw's plain SVM.
    settings : dict
        The sizes, the seed and the search: what is needed to repeat the run.
    """

    def __str__(self) -> str:
        from usvm._report.table import as_text

        return as_text(self)

    def plot(self) -> Any:
        """The first draw's histograms of projections, SVM beside U-SVM, as a Matplotlib figure."""
        from usvm._report.figures import histograms

        return histograms(self, pyplot=True)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The report as one self-contained page, which is also written to ``path`` if that is given."""
        from usvm._report.page import render

        return render(self, path)

    def _repr_html_(self) -> str:
        from usvm._report.page import embedded

        return embedded(self)


def compare(
    X: Rows,
    y: Any,
    *,
    X_universum: Any = None,
    estimator: UniversumSVCCV | None = None,
    X_val: Rows = None,
    y_val: Any = None,
    X_test: Rows = None,
    y_test: Any = None,
    groups: Any = None,
    train_size: float | None = None,
    val_size: float | None = None,
    repeats: int | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> Comparison:
    """Tune an SVM and a U-SVM by the same rule, and compare them on rows that no choice has seen.

    Parameters
    ----------
    X, y : rows and labels
        The labelled rows.
    X_universum : rows or dict, default=None
        Real Universum rows, or named candidates to choose among.
    estimator : UniversumSVCCV, default=None
        Sets the search, kernel, generators and so on. The default is ``UniversumSVCCV(universum="auto")``.
    X_val, y_val : rows and labels, default=None
        A validation set. Without this or ``val_size`` the search cross-validates.
    X_test, y_test : rows and labels, default=None
        A test set. Without it the rows that ``train_size`` and ``val_size`` leave are tested, and without
        ``train_size`` too the error comes from five-fold outer cross-validation.
    groups : array, default=None
        Rows of one group stay on one side of every split.
    train_size, val_size : int or float, default=None
        Rows, or the fraction of X, to draw for training and for validation, keeping the classes' shares.
    repeats : int, default=None
        How many times to draw, or to repeat the outer cross-validation. By default 10 draws, or one round.
    n_jobs : int, default=None
        Draws to run at once, as joblib tasks.
    random_state : int, RandomState or None, default=None
        Seeds the draws, the folds and the generators. The seed used is in ``settings``.
    """
    check_parameters({"repeats": repeats, "n_jobs": n_jobs})
    estimator = UniversumSVCCV(universum="auto") if estimator is None else estimator
    if not isinstance(estimator, UniversumSVCCV):
        raise TypeError(f"estimator must be a UniversumSVCCV; got {type(estimator).__name__}.")
    if (X_test is None) != (y_test is None):
        raise InputError("X_test and y_test go together: give both or neither.")
    if X_val is not None and val_size is not None:
        raise InputError("Give X_val or val_size, not both.")
    pools, candidates = sources.collect(X_universum, estimator.universum, estimator.kernel == "precomputed")
    if not candidates:
        raise InputError(
            "There is no Universum to compare: give X_universum, or universum= to the estimator."
        )
    X, y, groups = indexable(X), inputs.as_labels(y), None if groups is None else np.asarray(groups)
    check_consistent_length(X, y, groups)
    classes = inputs.present_classes(y, np.ones(len(y)), estimator.class_weight)
    if X_test is not None:
        X_test = inputs.aligned(indexable(X_test), getattr(X, "columns", None), "X_test")
        y_test = inputs.as_labels(y_test)
        check_consistent_length(X_test, y_test)
        if not set(y_test.tolist()) & set(classes.tolist()):
            raise InputError(f"y_test has none of the labels of y, which are {classes.tolist()}.")
    seed = inputs.as_seed(estimator.random_state if random_state is None else random_state)
    splits = draws.plan(y, groups, train_size, val_size, repeats, X_test is not None, seed)
    outer = X_test is None and train_size is None
    settings = {
        "classes": [str(label) for label in classes],
        "n_rows": len(y),
        "n_train": len(splits[0].train),
        "n_val": len(splits[0].val) or inputs.count(X_val),
        "n_test": len(y) if outer else len(splits[0].test) or inputs.count(X_test),
        "universum_rows": {name: inputs.count(rows) for name, rows in pools.items()},
        "candidates": [candidate.name for candidate in candidates],
        "test": "outer cross-validation" if outer else "drawn" if X_test is None else "given",
        "grouped": groups is not None,
        "train_size": train_size if train_size is None else np.asarray(train_size).item(),
        "val_size": val_size if val_size is None else np.asarray(val_size).item(),
        "repeats": repeats and int(repeats),
        "n_draws": len(splits),
        "random_state": seed,
        "estimator": " ".join(BaseEstimator.__repr__(estimator, N_CHAR_MAX=10**6).split()),
    }
    setup = experiment.Experiment(estimator, X, y, X_universum, X_val, y_val, X_test, y_test, groups)
    return Comparison(settings=settings, **experiment.run(setup, splits, n_jobs))
