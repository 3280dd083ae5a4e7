"""The ten EMNIST digits, with letters as the Universum: one-versus-rest and joint, with and without it."""

import numpy as np

from benchmarks.common import heading, mean_and_error, row
from benchmarks.tasks import Task
from usvm import UniversumSVCCV


def run(options):
    heading("training rows", "SVM, one-versus-rest", "U-SVM, one-versus-rest", "SVM, joint", "U-SVM, joint")
    for size in (100, 500):
        errors = []
        for train, val, test, letters in Task("letters", tuple("0123456789"), size).draws(
            range(options.draws), 500
        ):
            errors.append([])
            for settings in ({}, {"multi_class": "joint", "fit_intercept": False}):
                search = UniversumSVCCV(**settings).fit(
                    *train, X_universum=letters, X_val=val[0], y_val=val[1]
                )
                errors[-1] += [1 - search.svm_.score(*test), 1 - search.score(*test)]
        row(size, *map(mean_and_error, np.transpose(errors)))
