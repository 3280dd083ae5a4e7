"""`compare`: measure the models on each draw (a train/test split), and combine the draws into a result."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from sklearn.base import clone

from usvm._compare.conclusion import conclude
from usvm._compare.experiment import Experiment
from usvm._compare.measurement import measure
from usvm._compare.outcome import metrics_of
from usvm._compare.result import Comparison, TellingColumns
from usvm._features.table import needed_preprocessor, parser_in
from usvm._learn.estimators.search import UniversumSVCCV
from usvm._learn.prepare import prepare
from usvm._learn.settings import as_seed
from usvm._learn.task.candidates import Candidates, for_each_row
from usvm._learn.task.examples import Examples, Origin, with_weight
from usvm._learn.task.frames import has_doubtful_columns
from usvm._learn.task.task import Task, held_out_rows, labelled_and_pile, pile_of, validation_sets
from usvm._runtime.errors import InputError
from usvm._runtime.rows import count
from usvm._runtime.tasks import Workers
from usvm._runtime.types import RawRows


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
    reject_rate: float | Literal["auto"] | None = None,
    y_universum: Any = None,
    X_outside: RawRows = None,
    y_outside: Any = None,
    train_size: float | None = None,
    val_size: float | None = None,
    repeats: int | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    X_unlabelled: RawRows = None,
    groups_unlabelled: Any = None,
    rivals: bool | Mapping[str, Any] = False,
) -> Comparison:
    """Tune an SVM and a U-SVM in the same way, and compare them on test rows that tuning has not seen.

    Parameters
    ----------
    X, y : rows and labels
        The labelled rows. Categories, missing values, texts and images are preprocessed as by the ``usvm``
        command, unless the estimator has its own preprocessor. The same goes for a data frame with an id
        column, or with a column that gives away the label. If the labels are strings, -1 marks an
        unlabelled row.
    X_universum : rows or dict, default=None
        The Universum: real rows that belong to none of the classes. A dict gives named candidates to choose
        from.
    estimator : UniversumSVCCV, default=None
        Sets the search, kernel, generators and so on. The default is ``UniversumSVCCV(universum="auto")``.
        With no Universum here or in ``X_universum``, only the plain SVM is evaluated. If the estimator has a
        target ``sensitivity``, the summary starts with the sensitivity achieved, and the error gives both
        classes equal weight.
    X_val, y_val : rows and labels, default=None
        A validation set. Without this or ``val_size`` the search cross-validates.
    X_test, y_test : rows and labels, default=None
        A test set. Without one, the models are tested on the rows left over by ``train_size`` and
        ``val_size``. If ``train_size`` is not given either, five-fold outer cross-validation is used.
    groups : array, default=None
        Rows of one group stay on one side of every split, and count as one observation in every confidence
        interval. Without groups, duplicate rows are treated as a group.
    groups_universum : array or dict, default=None
        The groups of the Universum's rows, which are held out with their group. If ``X_universum`` is a
        dict, this is one too.
    groups_test : array, default=None
        The groups of the rows of ``X_test``. A row whose group has training rows is not tested.
    positive : label, default=None
        With two classes, the positive class for sensitivity, probabilities and scorers such as "f1". The
        default is the estimator's ``positive``, or else the second class in sorted order.
    reject_rate : float or "auto", default=None
        Also evaluate rejection (answering "none of these"), as done by an `OpenSetClassifier` that rejects
        this share of the rows of known classes. It is tested on strangers: the test rows whose label is not
        a class or, if there are none, held-out Universum rows.
    y_universum : array or dict, default=None
        The Universum's own labels. With ``reject_rate``, all rows with some of these labels are held out, to
        test on strangers of new kinds.
    X_outside, y_outside : rows and labels, default=None
        Strangers to test on, given separately from ``X_test``, and optionally their own labels.
    train_size, val_size : int or float, default=None
        The number of rows, or the fraction of X, to sample for training and for validation. The samples are
        stratified by class.
    repeats : int, default=None
        The number of random splits (10 by default), or of rounds of outer cross-validation (1 by default).
    n_jobs : int, default=None
        The number of splits to run in parallel, as joblib tasks.
    random_state : int, RandomState or None, default=None
        Seeds the splits, the folds and the generators. The seed used is in the result's ``settings``.
    X_unlabelled : rows, default=None
        The pile: unlabelled rows, which may include strangers. The U-SVM may learn from them.
    groups_unlabelled : array, default=None
        The groups of the unlabelled rows, which are held out with their group.
    rivals : bool or dict, default=False
        Baselines to test too. True gives logistic regression and a random forest, and a dict gives your own
        classifiers by name. They are trained on each split's labelled training rows, as encoded by the plain
        SVM's preprocessor.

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
    estimator = UniversumSVCCV(universum="auto") if estimator is None else estimator
    if not isinstance(estimator, UniversumSVCCV):
        raise TypeError(f"estimator must be a UniversumSVCCV; got {type(estimator).__name__}.")
    if X_val is not None and val_size is not None:
        raise InputError("Give X_val or val_size, not both.")
    if X_outside is not None and reject_rate is None:
        raise InputError("X_outside needs reject_rate.")
    labelled, pile = labelled_and_pile(X, y, groups=groups, pile=pile_of(X_unlabelled, groups_unlabelled))
    test = held_out_rows("test", X_test, y_test, groups_test)
    strangers = None
    if estimator.preprocessor is None:
        needed = needed_preprocessor(labelled.X) or ("auto" if has_doubtful_columns(labelled) else None)
        estimator = clone(estimator).set_params(preprocessor=needed)
    if test is not None:
        classes = with_weight(labelled, estimator.class_weight).classes
        if not (known := np.isin(test.y, classes)).any():
            raise InputError(f"y_test has none of the labels of y, which are {classes.tolist()}.")
        if reject_rate is not None and X_outside is None and not known.all():
            test, strangers = test.where(known), test.where(~known)
    if count(X_outside):
        origin = Origin("X_outside", "X_outside", range(count(X_outside)))
        strangers = Examples.of(origin, X_outside, for_each_row(origin, y_outside, "y_outside"))
    rejects = reject_rate is not None
    validation = held_out_rows("val", X_val, y_val, has_strangers=rejects)
    task = Task.of(
        labelled,
        Candidates.of(X_universum, estimator.universum, groups_universum, y_universum),
        **(validation_sets(validation, labelled.classes) if rejects else {"validation": validation}),
        test=test,
        strangers=strangers,
        pile=pile,
    )
    experiment = Experiment(
        prepare(
            task,
            estimator.preprocessor,
            estimator.class_weight,
            class_names=estimator.class_names,
            tests_strangers=rejects,
        ),
        estimator,
        seed=as_seed(estimator.random_state if random_state is None else random_state),
        train_size=train_size,
        val_size=val_size,
        repeats=repeats,
        positive=positive,
        reject_rate=reject_rate,
        rivals=rivals,
        n_jobs=n_jobs,
    )
    return run_experiment(experiment)


def run_experiment(experiment: Experiment) -> Comparison:
    """Run the comparison. If some columns almost determine the label, also measure the SVM without them."""
    experiment = experiment.checked()
    result = _measured(experiment)
    labelled, parser = experiment.task.labelled, parser_in(experiment.prepared.scalings[-1])
    if not labelled.telling or len(labelled.telling) == (len(parser.used) if parser else labelled.X.shape[1]):
        return result
    without = _measured(experiment.without_telling_columns()).svm
    interval = metrics_of(without)["intervals"]["test_error"]
    telling = TellingColumns(
        names=list(labelled.telling.values()), test_error=without.test_error, interval=list(interval)
    )
    return replace(result, without_columns=telling)


def _measured(experiment: Experiment) -> Comparison:
    """Measure all draws and combine them. `n_jobs` parallelises the draws, or the search of a single draw."""
    partitions = experiment.partitions()
    if len(partitions) == 1:
        workers = Workers(experiment, 1)
        search_jobs = experiment.n_jobs or experiment.estimator.n_jobs
    else:
        workers = Workers(experiment, experiment.n_jobs)
        search_jobs = 1 if workers.count > 1 else experiment.estimator.n_jobs
    measurements = workers.run(measure, [(partition, search_jobs) for partition in partitions], "Splits")
    return conclude(experiment, measurements)
