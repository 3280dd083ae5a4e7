"""Test errors of the published search and of auto, on MNIST 5 v 8 and on a dozen tasks that played no part in
auto's design."""

import numpy as np
from sklearn.preprocessing import normalize

from benchmarks.common import duration, heading, mean_and_error, mnist, row, timed
from benchmarks.tasks import REPORTED, Task
from usvm import UniversumSVCCV
from usvm.universum import RandomAveraging

COLUMNS = "SVM, published", "U-SVM, published", "SVM, auto's rule", "auto"


def both_searches(train, val, test, pool, seed, preprocessor=None):
    """The four test errors, and the two searches' seconds. The published search gets 1000 Universum rows."""
    shared = {"preprocessor": preprocessor, "random_state": seed}
    published = UniversumSVCCV(
        search="published", universum=RandomAveraging() if pool is None else None, **shared
    )
    results = []
    for search, U in (
        (published, None if pool is None else pool[:1000]),
        (UniversumSVCCV(universum="auto", **shared), pool),
    ):
        seconds, _ = timed(lambda: search.fit(*train, X_universum=U, X_val=val[0], y_val=val[1]), 1)  # noqa: B023
        results.append([1 - search.svm_.score(*test), 1 - search.score(*test), seconds])
    return [*results[0][:2], *results[1][:2], results[0][2], results[1][2]]


def headline(draws):
    task, tested = Task("digits", ("5", "8"), 1000), np.isin(mnist().y_test, (5, 8))
    test = normalize(mnist().X_test[tested]), mnist().y_test[tested].astype(str)
    results = np.array(
        [
            both_searches(train, val, test, pool, seed)
            for seed, (train, val, _, pool) in enumerate(task.draws(range(draws), pool_size=None))
        ]
    )
    published, auto = np.median(results[:, 4:], axis=0)
    heading("task", *COLUMNS, "time of published", "time of auto")
    row(
        "MNIST 5 v 8",
        *map(mean_and_error, results.T[:4]),
        duration(published),
        f"{duration(auto)} ({auto / published:.1f}×)",
    )


def dozen(draws):
    heading("task", "training rows", *COLUMNS)
    means = []
    for task in REPORTED:
        errors = [
            both_searches(*draw, seed, task.preprocessor)[:4]
            for seed, draw in enumerate(task.draws(range(draws)))
        ]
        row(task.name, task.size, *map(mean_and_error, np.transpose(errors)))
        means.append(np.mean(errors, axis=0))
    overall, relative = np.mean(means, axis=0), np.mean([one / one[0] for one in means], axis=0)
    row("**mean error**", "", *(f"{100 * error:.2f} ({error / overall[0] - 1:+.1%})" for error in overall))
    row("**mean of the tasks' relative changes**", "", *(f"{ratio - 1:+.1%}" for ratio in relative))


def run(options):
    for name, table in {"MNIST": headline, "dozen": dozen}.items():
        if options.only in name:
            table(options.draws)
            print()
