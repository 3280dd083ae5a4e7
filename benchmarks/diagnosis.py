"""Fits the limits of the diagnosis's trial on some tasks, and counts how often its verdict is right on others."""

import numpy as np

from benchmarks.common import heading, row
from benchmarks.tasks import DESIGN, REPORTED, Task, labelled_rows
from usvm import UniversumSVCCV, diagnose
from usvm.universum import FeatureResampling, RandomAveraging, UniformNoise

HELPS = 0.05  # a Universum helps if it cuts the mean test error by this share
ROWS = 400  # in each Universum
TEST_ROWS = 2000
FITTED_ON = [
    *DESIGN,
    Task("hypercube", (), 200),
    Task("digits", ("2", "7"), 60),
    Task("digits", ("0", "6"), 40),
    Task("letters", ("c", "e"), 60),
    Task("letters", ("B", "R"), 100),
    Task("newsgroups", ("alt.atheism", "soc.religion.christian"), 100),
    Task("a1a", (), 150),
]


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


def cases(task, draws):
    """For each Universum and draw: its assessment, and what the default search gains from it over all draws."""
    assessments, errors = {}, {}
    for seed, (train, _, test, pool) in enumerate(task.draws(range(draws), ROWS)):
        test = test[0][:TEST_ROWS], test[1][:TEST_ROWS]
        search = UniversumSVCCV(preprocessor=task.preprocessor, random_state=seed)
        plain = 1 - search.fit(*train).score(*test)
        svm = search.svm_
        for name, U in universums(task, pool).items():
            diagnosis = diagnose(svm, *train, {name: U})
            assessments.setdefault(name, []).append((diagnosis.universums[name], diagnosis.held_out_error))
            search.fit(*train, X_universum={name: U})
            errors.setdefault(name, []).append([plain, 1 - search.score(*test) if search.best_universum_ else plain])
    gains = {name: 1 - np.mean(pairs, axis=0)[1] / np.mean(pairs, axis=0)[0] for name, pairs in errors.items()}
    return [(one, gains[name], task.name) for name, found in assessments.items() for one in found]
