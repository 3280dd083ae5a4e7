"""Test errors of the published search and of auto: on MNIST 5 v 8, and on a dozen tasks that played no part
in auto's design, with a validation set and with few labels."""

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from benchmarks.common import heading, mean_and_error, mnist, row
from benchmarks.tasks import REPORTED, Task
from usvm import UniversumSVCCV
from usvm.universum import RandomAveraging

SHARED_ROWS = 1000  # of the real Universum, for the published search


def errors(train, val, test, pool, **parameters):
    """Of a search's plain SVM, and of the model that it chose."""
    validation = {} if val is None else {"X_val": val[0], "y_val": val[1]}
    search = UniversumSVCCV(**parameters).fit(*train, X_universum=pool, **validation)
    return 1 - search.svm_.score(*test), 1 - search.score(*test)


def published(train, val, test, pool, **parameters):
    if pool is None:
        return errors(train, val, test, None, search="published", universum=RandomAveraging(), **parameters)
    return errors(train, val, test, pool[:SHARED_ROWS], search="published", **parameters)


def headline(draws):
    tested = np.isin(mnist().y_test, (5, 8))
    test = normalize(mnist().X_test[tested]), mnist().y_test[tested].astype(str)
    results = []
    for seed, (train, val, _, pool) in enumerate(
        Task("digits", ("5", "8"), 1000).draws(range(3 * draws), None)
    ):
        results.append(
            [
                *published(train, val, test, pool),
                *errors(train, val, test, pool[:SHARED_ROWS], random_state=seed),
                errors(train, val, test, pool, universum="auto", random_state=seed)[1],
            ]
        )
    heading("search", "Universum", f"error, {len(results)} draws", f"first {draws} draws")
    lines = [(search, rows) for search in ("published", "auto") for rows in ("none", "1000 other digits")]
    for line, column in zip(
        [*lines, ("auto", "all other digits, and generated rows")], np.transpose(results), strict=True
    ):
        row(*line, mean_and_error(column), mean_and_error(column[:draws]))


def table(columns, measure):
    heading("task", *columns)
    means = []
    for task in REPORTED:
        name, results = measure(task)
        row(name, *map(mean_and_error, np.transpose(results)))
        means.append(np.mean(results, axis=0))
    row("**mean**", *(f"{100 * error:.2f}" for error in np.mean(means, axis=0)))


def dozen(draws):
    def measure(task):
        results = []
        for seed, draw in enumerate(task.draws(range(draws))):
            shared = {"preprocessor": task.preprocessor, "random_state": seed}
            results.append([*published(*draw, **shared), *errors(*draw, universum="auto", **shared)])
        return f"{task.name}, {task.size} rows", results

    table(["SVM, published", "U-SVM, published", "SVM, auto", "U-SVM, auto"], measure)


def few(draws):
    """20 labels a class, up to 1000 real Universum rows, and no validation set."""

    def measure(task):
        results = []
        for seed, ((X, y), _, test, pool) in enumerate(task.draws(range(draws), SHARED_ROWS)):
            rows = np.concatenate([np.flatnonzero(y == label)[:20] for label in np.unique(y)])
            train, steps = (X[rows], y[rows]), [task.preprocessor] * (task.preprocessor is not None)
            scale = 1 / X.shape[1] if steps else 1
            grid = {"svc__C": [0.1, 1, 10, 100], "svc__gamma": scale * np.array([0.1, 0.3, 1, 3, 10])}
            rival = GridSearchCV(make_pipeline(*steps, SVC()), grid).fit(*train)
            own = errors(
                train, None, test, pool, universum="auto", preprocessor=task.preprocessor, random_state=seed
            )
            results.append([1 - rival.score(*test), *own])
        return task.name, results

    table(["tuned `SVC`", "SVM, auto", "U-SVM, auto"], measure)


def run(options):
    for name, measure in {"MNIST": headline, "dozen": dozen, "few": few}.items():
        if options.only in name:
            measure(options.draws)
            print()
