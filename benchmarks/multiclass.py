"""The ten EMNIST digits, with letters as the Universum: one-versus-rest and joint, with and without it.

Then linear models of the 26 letters' shapes.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.common import heading, mean_and_error, row
from benchmarks.table_tasks import draw, table
from benchmarks.tasks import Task
from usvm import UniversumSVCCV


def linear_letters(draws):
    models = {
        'usvm, `kernel="linear"`': UniversumSVCCV(kernel="linear", preprocessor="auto", random_state=0),
        "logistic regression": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        '`SVC(kernel="linear")`': make_pipeline(StandardScaler(), SVC(kernel="linear")),
    }
    drawn = [draw(*table("letterdata"), 1500, seed) for seed in range(draws)]
    heading(*models)
    row(
        *(
            mean_and_error([1 - one.fit(*train).score(*test) for train, test in drawn])
            for one in models.values()
        )
    )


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
    print()
    linear_letters(options.draws)
