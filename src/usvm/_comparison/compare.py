"""`compare`: the main job."""

from typing import Any

import numpy as np

from usvm._comparison import draws
from usvm._comparison.experiment import Experiment, measure_all, written
from usvm._comparison.findings import conclude
from usvm._comparison.outside import Plan
from usvm._comparison.result import Comparison
from usvm._comparison.sample import Sample, overlap_notes
from usvm._errors import InputError
from usvm._estimators.inputs import as_seed, present_classes
from usvm._estimators.parameters import check_parameters
from usvm._rows import count
from usvm._search.estimator import UniversumSVCCV
from usvm._types import Array, RawRows
from usvm._universum import Candidates


def compare(
    X: RawRows,
    y: Any,
    *,
    X_universum: Any = None,
    estimator: UniversumSVCCV | None = None,
    X_val: RawRows = None,
    y_val: Any = None,
    X_test: RawRows = None,
    y_test: Any = None,
    groups: Any = None,
    groups_universum: Any = None,
    groups_test: Any = None,
    positive: Any = None,
    reject_rate: float | None = None,
    y_universum: Any = None,
    X_outside: RawRows = None,
    y_outside: Any = None,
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
        With no Universum here or in ``X_universum``, the plain SVM is evaluated alone.
    X_val, y_val : rows and labels, default=None
        A validation set. Without this or ``val_size`` the search cross-validates.
    X_test, y_test : rows and labels, default=None
        A test set. Without it the rows that ``train_size`` and ``val_size`` leave are tested, and without
        ``train_size`` too the error comes from five-fold outer cross-validation.
    groups : array, default=None
        Rows of one group stay on one side of every split, and count as one case in every interval. Without
        groups, the copies of a row do.
    groups_universum : array or dict, default=None
        The groups of the Universum's rows, which are held out with their group; a dict beside a dict.
    groups_test : array, default=None
        The groups of the rows of ``X_test``.
    positive : label, default=None
        With two classes, the one that sensitivity, probabilities and a scoring such as "f1" refer to. By
        default the second in sorted order.
    reject_rate : float, default=None
        Also measure answering "none of these", as an `OpenSetClassifier` that turns away this share of known
        rows would. It is tried on the test rows whose label is no class, or else on held-out Universum rows.
    y_universum : array or dict, default=None
        The Universum's own labels. With ``reject_rate``, some of these kinds are held out whole.
    X_outside, y_outside : rows and labels, default=None
        Test rows of no class that are kept apart from ``X_test``, and any labels of their own.
    train_size, val_size : int or float, default=None
        Rows, or the fraction of X, to draw for training and for validation, keeping the classes' shares.
    repeats : int, default=None
        How many times to draw, or to repeat the outer cross-validation. By default 10 draws, or one round.
    n_jobs : int, default=None
        Draws to run at once, as joblib tasks.
    random_state : int, RandomState or None, default=None
        Seeds the draws, the folds and the generators. The seed used is in ``settings``.

    Returns
    -------
    Comparison
        Which model to use, with the evidence.

    Examples
    --------
    >>> from usvm import compare
    >>> from usvm.datasets import load_mnist_sample
    >>> data = load_mnist_sample()
    >>> X, U = data.X_train / 255, data.X_universum[:300] / 255
    >>> result = compare(X, data.y_train, X_universum=U, train_size=60, repeats=2, random_state=0)
    >>> result.usvm.test_error < 0.2 < result.chance_error
    True
    """
    check_parameters({"repeats": repeats, "n_jobs": n_jobs})
    estimator = UniversumSVCCV(universum="auto") if estimator is None else estimator
    if not isinstance(estimator, UniversumSVCCV):
        raise TypeError(f"estimator must be a UniversumSVCCV; got {type(estimator).__name__}.")
    if X_val is not None and val_size is not None:
        raise InputError("Give X_val or val_size, not both.")
    if groups_universum is not None and groups is None and groups_test is None:
        raise InputError(
            "groups_universum needs groups, the groups of the labelled rows, to be matched with."
        )
    if X_outside is not None and reject_rate is None:
        raise InputError("X_outside needs reject_rate.")
    labelled = Sample.of(X, y, groups)
    validation = labelled.beside("val", X_val, y_val)
    test = labelled.beside("test", X_test, y_test, groups_test)
    classes = present_classes(labelled.y, np.ones(len(labelled)), estimator.class_weight)
    supplied, outside = Candidates.of(X_universum, None, groups_universum), None
    if test is not None and not set(test.y.tolist()) & set(classes.tolist()):
        raise InputError(f"y_test has none of the labels of y, which are {classes.tolist()}.")
    if reject_rate is not None:
        if X_outside is None:
            test, X_outside, y_outside = _known_and_outside(test, classes)
        elif y_outside is None:
            y_outside = [None] * count(X_outside)
        outside = Plan.of(reject_rate, supplied, y_universum, None, X_outside, y_outside)
    labels = np.unique(labelled.y if test is None else np.concatenate([labelled.y, test.y]))
    experiment = Experiment(
        estimator, labelled, validation, test, supplied, labels, _positive(positive, classes, labels), outside
    )
    seed = as_seed(estimator.random_state if random_state is None else random_state)
    splits = draws.plan(labelled, train_size, val_size, repeats, test is not None, seed)
    if labelled.groups is not None and validation is None and val_size is None:
        _check_groups(labelled.groups, splits)
    settings = {
        "classes": [str(label) for label in classes],
        **_sizes(experiment, splits, outer=test is None and train_size is None),
        "train_size": None if train_size is None else np.asarray(train_size).item(),
        "val_size": None if val_size is None else np.asarray(val_size).item(),
        "repeats": None if repeats is None else int(repeats),
        "reject_rate": None if outside is None else outside.reject_rate,
        "random_state": seed,
        "estimator": written(estimator),
    }
    notes = overlap_notes(labelled, validation, test)
    return conclude(experiment, measure_all(experiment, splits, n_jobs), settings, notes)


def _known_and_outside(test: Sample | None, classes: Array) -> tuple[Sample | None, RawRows, Array | None]:
    """The test rows of the classes, and the others with their labels."""
    if test is None:
        return None, None, None
    known = np.isin(test.y, classes)
    others = test.take(np.flatnonzero(~known))
    return test.take(np.flatnonzero(known)), others.X, others.y


def _check_groups(groups: Array, splits: list[draws.Split]) -> None:
    if any(len(np.unique(groups[split.train])) < 2 for split in splits):
        raise InputError(
            f"Of the {len(np.unique(groups)):,} groups only one is left to train on, and the search needs "
            "two to cross-validate. Give more groups, or a validation set."
        )


def _positive(label: Any, classes: Array, labels: Array) -> int | None:
    """The positive class's place among the labels."""
    if len(classes) > 2:
        if label is not None:
            raise InputError(f"positive is for two classes, but there are {len(classes):,}.", "positive")
        return None
    if label is not None and label not in classes.tolist():
        raise InputError(
            f"positive must be one of the classes {classes.tolist()}; got {label!r}.", "positive"
        )
    return int(labels.tolist().index(classes[1] if label is None else label))


def _sizes(experiment: Experiment, splits: list[draws.Split], outer: bool) -> dict[str, Any]:
    """The settings that describe the data and its first split."""
    first, labelled, validation = splits[0], experiment.labelled, experiment.validation
    pools = Candidates.of(experiment.supplied, experiment.estimator.universum).pools
    return {
        "positive": None if experiment.positive is None else str(experiment.labels[experiment.positive]),
        "n_rows": len(labelled),
        "n_train": len(first.train),
        "n_val": len(first.val if validation is None else validation),
        "n_test": len(labelled if outer else experiment.test_rows(first)),
        "n_draws": len(splits),
        "universum_rows": {name: len(pool) for name, pool in pools.items()},
        "test": "outer cross-validation" if outer else "drawn" if experiment.test is None else "given",
        "grouped": labelled.groups is not None,
    }
