"""Where no Universum should help: does auto do harm, and does `compare` claim a gain?"""

import numpy as np

from benchmarks.common import heading, mean_and_error, row
from benchmarks.tasks import Task
from usvm import UniversumSVCCV, compare
from usvm.datasets import make_hypercube
from usvm.universum import RandomAveraging, UniformNoise


def hypercube(draws):
    for seed in range(draws):
        X, y = make_hypercube(7000, random_state=seed)
        parts = zip(np.split(X, [1000, 2000]), np.split(y, [1000, 2000]), strict=True)
        yield UniversumSVCCV(kernel="linear", universum="auto", random_state=seed), *parts


def noise(draws):
    for seed, draw in enumerate(Task("digits", ("5", "8"), 500).draws(range(draws))):
        yield UniversumSVCCV(universum=UniformNoise(), random_state=seed), *draw[:3]


def shuffled(runs):
    """Comparisons on 80 digits with shuffled labels: by outer cross-validation, and by overlapping draws."""
    designs = {
        "outer cross-validation": {"val_size": 20},
        "10 overlapping draws": {"train_size": 30, "val_size": 20},
    }
    errors = "U-SVM's estimated error", "always the larger class"
    heading("shuffled labels", "comparisons", *errors, "claims of a gain", "claims of harm")
    for name, design in designs.items():
        results, chance = [], []
        for seed, ((X, y), _, _, pool) in enumerate(
            Task("digits", ("5", "8"), 80).draws(range(runs), pool_size=100)
        ):
            search = UniversumSVCCV(universum={"averages": RandomAveraging(100)})
            y = np.random.default_rng(seed).permutation(y)
            chance.append(np.unique(y, return_counts=True)[1].min() / len(y))
            results.append(
                compare(X, y, X_universum={"digits": pool}, estimator=search, random_state=seed, **design)
            )
        row(
            name,
            runs,
            mean_and_error([result.usvm.test_error for result in results]),
            mean_and_error(chance),
            sum(one.helped for one in results),
            sum(one.interval[0] > 0 for one in results),
        )


def run(options):
    heading("task", "SVM", "auto", "difference", "kept the plain SVM")
    for name, cases in {"hypercube, generated rows": hypercube, "MNIST 5 v 8, uniform noise": noise}.items():
        results = []
        for search, train, val, test in cases(options.draws):
            search.fit(*train, X_val=val[0], y_val=val[1])
            results.append(
                [1 - search.svm_.score(*test), 1 - search.score(*test), search.best_universum_ is None]
            )
        svm, auto, kept = np.transpose(results)
        row(name, *map(mean_and_error, (svm, auto, auto - svm)), f"{kept.sum():.0f} of {len(kept)}")
    print()
    shuffled(3 * options.draws)
