"""Fits the diagnosis's thresholds on some tasks, and counts how often its verdict is right on others."""

from itertools import product

import numpy as np

from benchmarks.common import heading, row
from benchmarks.tasks import DESIGN, REPORTED, Task, labelled_rows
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
    """For each task, Universum and draw: the four numbers, the verdict, and the mean gain over draws."""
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
                    [result.inside_margin, result.held_out_error, one.asymmetry, one.spread, one.promising]
                )
                errors.setdefault(name, []).append([1 - search.svm_.score(*test), 1 - search.score(*test)])
        for name, rows in numbers.items():
            svm, usvm = np.mean(errors[name], axis=0)
            table += [[*one, 1 - usvm / svm] for one in rows]
    return np.array(table)


def mean(values):
    return np.mean(values) if len(values) else np.nan


def rates(verdicts, helped):
    return mean(verdicts == helped), mean(verdicts[helped]), mean(~verdicts[~helped])


def run(options):
    groups = {
        "design tasks": [*DESIGN, Task("hypercube", (), 200)],
        "other tasks": REPORTED,
        "hypercube, 100 to 1000 rows": [Task("hypercube", (), size) for size in (100, 500, 1000)],
    }
    tables = {name: cases(tasks, options.draws) for name, tasks in groups.items()}
    inside, error, asymmetry, spread, _, gain = tables["design tasks"].T

    def merit(limits):
        met = (inside < 0.06) & (error <= limits[0]) & (asymmetry <= limits[1]) & (spread >= limits[2])
        return sum(rates(met, gain >= HELPS)[1:])

    grid = product((0.1, 0.15, 0.2, 0.25, 0.3), (0.5, 0.75, 1, 1.5, 2, 3), (0.1, 0.15, 0.2, 0.25, 0.3, 0.4))
    merits = {limits: merit(limits) for limits in grid}
    best = [limits for limits, value in merits.items() if value == max(merits.values())]
    print(f"The best limits on the design tasks, as (error, asymmetry, spread): {best}.\n")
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
        verdicts, gain = table[:, 4] > 0, table[:, 5]
        shares = (
            np.mean(gain >= HELPS),
            *rates(verdicts, gain >= HELPS),
            mean(gain[verdicts]),
            mean(gain[~verdicts]),
        )
        row(name, len(table), *("" if np.isnan(share) else f"{share:.0%}" for share in shares))
