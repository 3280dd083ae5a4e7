"""Fits the diagnosis's two thresholds on some tasks, and counts how often its verdict is right on others."""

from itertools import product

import numpy as np

from benchmarks.common import heading, row
from benchmarks.tasks import DESIGN, REPORTED, labelled_rows
from usvm import UniversumSVCCV, diagnose
from usvm.universum import FeatureResampling, RandomAveraging, UniformNoise

HELPS = 0.05  # a Universum helps if it cuts the mean test error by this share
ROWS = 500  # in each Universum


def universums(task, pool):
    """The generators, the task's pool, and three single classes drawn from outside the task."""
    found = {"averages": RandomAveraging(ROWS), "resampled": FeatureResampling(ROWS)}
    if task.source not in ("RCV1", "newsgroups"):
        found["noise"] = UniformNoise(ROWS)
    if pool is not None:
        found["pool"] = pool[:ROWS]
    if task.classes:
        X, y = labelled_rows(task.source)
        others = np.random.default_rng(len(task.name) + task.size).permutation(np.setdiff1d(y, task.classes))
        found |= {label: X[np.flatnonzero(y == label)[:ROWS]] for label in others[:3]}
    return found


def cases(tasks, draws):
    """For each task, Universum and draw: the three numbers, the verdict, and the mean gain over draws."""
    table = []
    for task in tasks:
        numbers, errors = {}, {}
        for seed, (train, val, test, pool) in enumerate(task.draws(range(draws))):
            test, settings = (test[0][:2000], test[1][:2000]), {}
            for name, U in universums(task, pool).items():
                search = UniversumSVCCV(preprocessor=task.preprocessor, random_state=seed, **settings)
                search.fit(*train, X_universum={name: U}, X_val=val[0], y_val=val[1])
                settings = {"Cs": [search.best_params_["C"]], "gammas": [search.best_params_["gamma"]]}
                result = diagnose(search.svm_, *train, {name: U})
                one = result.universums[name]
                numbers.setdefault(name, []).append(
                    [result.inside_margin, one.asymmetry, one.spread, one.promising]
                )
                errors.setdefault(name, []).append([1 - search.svm_.score(*test), 1 - search.score(*test)])
        for name, rows in numbers.items():
            svm, usvm = np.mean(errors[name], axis=0)
            table += [[*one, 1 - usvm / svm] for one in rows]
    return np.array(table)


def rates(verdicts, helped):
    return np.mean(verdicts == helped), np.mean(verdicts[helped]), np.mean(~verdicts[~helped])


def run(options):
    tables = {"design tasks": cases(DESIGN, options.draws), "other tasks": cases(REPORTED, options.draws)}
    inside, asymmetry, spread, _, gain = tables["design tasks"].T
    fitted = max(
        product((0.5, 0.75, 1, 1.5, 2, 3), (0.1, 0.15, 0.2, 0.25, 0.3, 0.4)),
        key=lambda limits: sum(
            rates((inside < 0.06) & (asymmetry <= limits[0]) & (spread >= limits[1]), gain >= HELPS)[1:]
        ),
    )
    print(f"Best on the design tasks: asymmetry at most {fitted[0]}, spread at least {fitted[1]}.\n")
    heading(
        "tasks",
        "verdicts",
        "helped",
        "right",
        "right where it helped",
        "right where it did not",
        "mean gain if likely",
        "if unlikely",
    )
    for name, table in tables.items():
        verdicts, gain = table[:, 3] > 0, table[:, 4]
        shares = (
            np.mean(gain >= HELPS),
            *rates(verdicts, gain >= HELPS),
            gain[verdicts].mean(),
            gain[~verdicts].mean(),
        )
        row(name, len(table), *(f"{share:.0%}" for share in shares))
