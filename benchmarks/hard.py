"""Unscaled tables at every corner of the manual's grid, at default settings."""

import os
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer, load_svmlight_file

from benchmarks.common import duration, heading, row, timed
from tests.reference import audit, primal
from usvm import UniversumSVC
from usvm.universum import RandomAveraging

CORNERS = list(product((0.01, 1000), (0.01, 10), (0, 0.2)))  # C, C*/C and epsilon


def table(name):
    """X, signs, and 300 averaged Universum rows."""
    if name == "breast cancer":
        X, y = load_breast_cancer(return_X_y=True)
    else:
        X, y = load_svmlight_file(Path(os.environ["USVM_DATA"], name))
        X = X.toarray()
    return X, np.where(y > 0, 1.0, -1.0), RandomAveraging(300).generate(X, y, 0)


def run(options):
    heading(
        "data",
        "kernel",
        "warnings",
        "violation",
        "time",
        "objective above Clarabel's",
        "time over Clarabel's",
    )
    for name, kernel in product(("breast cancer", "svmguide1", "heart_scale"), ("linear", "poly", "rbf")):
        X, signs, U = table(name)
        results = []
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for C, ratio, epsilon in CORNERS:
                model = UniversumSVC(C, C_universum=C * ratio, epsilon=epsilon, kernel=kernel)
                seconds, _ = timed(partial(model.fit, X, signs, X_universum=U), options.runs)
                violation, objective = audit(model, X, signs, U)
                results.append([violation, seconds])
                if kernel == "linear":
                    generic = partial(primal, X, signs, C, U, C * ratio, epsilon, accuracy=1e-8)
                    clarabel, (_, _, optimum) = timed(generic, options.runs)
                    results[-1] += [objective / optimum - 1, seconds / clarabel]
        worst = np.max(results, axis=0)
        linear = (f"{worst[2]:.3%}", f"{worst[3]:.1f}×") if kernel == "linear" else ("", "")
        row(name, kernel, len(caught), f"{worst[0]:.1e}", duration(worst[1]), *linear)
