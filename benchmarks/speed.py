"""usvm against scikit-learn and scikit-learn-intelex, on the same problems in one run."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVR

from benchmarks import rivals
from benchmarks.common import digits, duration, heading, mnist, row, timed
from benchmarks.tasks import reuters
from usvm import UniversumSVC, UniversumSVCCV
from usvm.datasets import make_hypercube
from usvm.universum import RandomAveraging

COSTS, GAMMA = (10.0, 1.0, 0.05), 2.0**-6  # C, C_universum and epsilon of the single fits
LONG = 20  # seconds; a rival that takes longer is timed once


def rival_timed(function, runs):
    first, result = timed(function, 1)
    others = [timed(function, 1)[0] for _ in range(runs - 1) if first < LONG]
    return float(np.median([first, *others])), result


def against(seconds, ours, objective=None):
    value = "" if objective is None else f" ({objective:,.6g})"
    return f"{duration(seconds)}{value}, **{seconds / ours:.3g}×**"


def floor(blocks, width, dtype=np.float32):
    """The seconds that products of these shapes take at this machine's best matrix-product rate."""
    A, B, out = np.ones((2048, width), dtype), np.ones((width, 4096), dtype), np.ones((2048, 4096), dtype)
    best = min(timed(lambda: np.matmul(A, B, out=out), 1)[0] for _ in range(7))
    return sum(rows * columns for rows, columns in blocks) * best / out.size


def cast(dtype, *parts):
    return [part.astype(dtype) for part in parts]


def search(name, X, signs, U, X_val, signs_val, kernel, runs, libraries=("scikit-learn",), serial=False):
    model = UniversumSVCCV(search="published", kernel=kernel)
    ours, _ = timed(lambda: model.fit(X, signs, X_universum=U, X_val=X_val, y_val=signs_val), 3 * runs)
    costs = [model.best_params_[key] for key in ("C", "C_universum", "epsilon")]
    cells = dict.fromkeys(("scikit-learn", "intelex"), "")
    for library, (module, dtype) in rivals.libraries().items():
        if library not in libraries:
            continue
        train, universum, val = cast(dtype, X, U, X_val)
        work = partial(rivals.published_search, module, train, signs, universum, val, signs_val, kernel)
        # intelex uses both cores itself. scikit-learn's fits are spread over two threads.
        seconds, (fitted, chosen) = rival_timed(partial(work, 1 if library == "intelex" else 2), runs)
        cells[library] = against(seconds, ours, rivals.objective(fitted, X, signs, U, *chosen))
        if library == "scikit-learn" and serial:
            cells[library] += "; one fit at a time " + against(timed(partial(work, 1), 1)[0], ours)
    n, size = X.shape[0], X.shape[0] + U.shape[0]
    least = (
        ""
        if sp.issparse(X)
        else f"{ours / floor([(size / 2 + X_val.shape[0], size)], used_columns(X, U)):.1f}×"
    )
    value = rivals.objective(model.best_estimator_, X, signs, U, *costs)
    row(
        f"{name}, {n:,} + {X_val.shape[0]:,} + {U.shape[0]:,}",
        f"{duration(ours)} ({value:,.6g})",
        *cells.values(),
        least,
    )


def used_columns(X, U):
    return np.count_nonzero(X.any(axis=0) | U.any(axis=0))


def kernel_fit(name, X, signs, U, runs, libraries=("scikit-learn", "intelex"), new_rows=None):
    model = UniversumSVC(
        COSTS[0], C_universum=COSTS[1], epsilon=COSTS[2], gamma=GAMMA, cache_size=rivals.CACHE
    )
    ours, _ = timed(lambda: model.fit(X, signs, X_universum=U), runs + 2 * (len(X) < 20_000))
    fits, predictions = ({"scikit-learn": "", "intelex": ""} for _ in range(2))
    ours_predicting = 0 if new_rows is None else timed(lambda: model.predict(new_rows), runs)[0]
    for library, (module, dtype) in rivals.libraries().items():
        if library in libraries:
            train, universum = cast(dtype, X, U)
            seconds, fitted = rival_timed(
                partial(rivals.fit, module, train, signs, universum, *COSTS, gamma=GAMMA), runs
            )
            fits[library] = against(seconds, ours, rivals.objective(fitted, X, signs, U, *COSTS))
            if new_rows is not None:
                seconds, _ = rival_timed(partial(fitted.predict, new_rows.astype(dtype)), runs)
                predictions[library] = against(seconds, ours_predicting)
    support, width = len(model.support_vectors_), used_columns(X, U)
    value, least = rivals.objective(model, X, signs, U, *COSTS), floor([(support, len(X) + len(U))], width)
    row(
        f"{name}, {len(X):,} + {len(U):,}",
        f"{duration(ours)} ({value:,.6g})",
        *fits.values(),
        f"{ours / least:.1f}×",
    )
    if new_rows is not None:
        least = floor([(support, len(new_rows))], width, np.float64)
        cells = duration(ours_predicting), *predictions.values(), f"{ours_predicting / least:.1f}×"
        row(f"predicting {len(new_rows):,} rows with it", *cells)


def linear_fit(name, X, signs, U, runs):
    """`LinearSVR` at the loosest tolerances that come within 0.01% and within 0.001% of our objective."""
    costs = 1.0, 0.1, 0.05
    model = UniversumSVC(costs[0], C_universum=costs[1], epsilon=costs[2], kernel="linear")
    ours, _ = timed(lambda: model.fit(X, signs, X_universum=U), runs)
    value, problem = rivals.objective(model, X, signs, U, *costs), rivals.regression(X, signs, U, *costs)
    cells = {}
    for tol in (1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6):
        rival = LinearSVR(epsilon=rivals.TUBE, tol=tol, max_iter=10**5, random_state=0)
        seconds, _ = rival_timed(partial(rival.fit, *problem), runs)
        reached = rivals.objective(rival, X, signs, U, *costs)
        for excess in (1e-4, 1e-5):
            if reached <= value * (1 + excess):
                cells.setdefault(excess, f"`tol={tol:g}` {against(seconds, ours, reached)}")
        if len(cells) == 2:
            break
    cell = "`LinearSVR` " + "; ".join(dict.fromkeys(cells.values()) or ["does not reach our objective"])
    row(f"{name}, {X.shape[0]:,} + {U.shape[0]:,}", f"{duration(ours)} ({value:,.6g})", cell, "", "")


def generated_text(n, words=50_000, length=30):
    """Sparse unit rows with a noisy linear rule. The tenth nearest its boundary is the Universum."""
    random = np.random.default_rng(0)
    columns = (words * random.random(n * length) ** 3).astype(np.int32)
    rows = sp.csr_matrix(
        (random.random(n * length), columns, np.arange(0, n * length + 1, length)), shape=(n, words)
    )
    rows.sum_duplicates()
    rows = normalize(rows)
    score = rows @ random.normal(size=words) + 0.3 * random.normal(size=n)
    near = np.abs(score) < np.quantile(np.abs(score), 0.1)
    return rows[~near], np.sign(score[~near]), rows[near]


def drawn(X, signs, U, n):
    random = np.random.default_rng(0)
    train, val = np.split(random.permutation(len(signs))[: 2 * n], 2)
    return X[train], signs[train], U[random.permutation(U.shape[0])[:1000]], X[val], signs[val]


def five_eight():
    X, y = digits(5, 8)
    return X, np.where(y == 8, 1.0, -1.0), digits(3)[0]


def all_of_mnist():
    X, y = digits(*range(8))
    return X, np.where(y < 4, 1.0, -1.0), digits(8, 9)[0]


def hypercube():
    (X, y), validation = (make_hypercube(1000, random_state=seed) for seed in (0, 1))
    return X, y, RandomAveraging(1000).generate(X, y, 0), *validation


def cold_start():
    """Seconds of a new process's first fit, with nothing compiled and then with the cache of that."""
    code = (
        "import time, numpy as np; from usvm import UniversumSVC;"
        "X = np.random.default_rng(0).random((400, 20)); start = time.perf_counter();"
        "UniversumSVC().fit(X, X[:, 0] > 0.5); print(time.perf_counter() - start)"
    )
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        return [
            float(subprocess.check_output([sys.executable, "-c", code], env=environment)) for _ in range(2)
        ]


def run(options):
    runs = options.runs
    first, later = cold_start()
    print(f"Cold start: {duration(first)} for the first fit ever, {duration(later)} in a later process.\n")
    work = {
        "published search, MNIST": lambda name: search(
            name, *drawn(*five_eight(), 1000), "rbf", runs, libraries=["scikit-learn", "intelex"], serial=True
        ),
        "U-SVM": lambda name: kernel_fit(name, *five_eight(), runs, new_rows=mnist().X_test / 255),
        "plain SVM": lambda name: kernel_fit(name, *five_eight()[:2], np.empty((0, 784)), runs),
        "all of MNIST": lambda name: kernel_fit(name, *all_of_mnist(), runs, libraries=["intelex"]),
        "linear, RCV1": lambda name: linear_fit(name, *reuters(), 3 * runs),
        "linear, generated": lambda name: linear_fit(name, *generated_text(10**6), runs),
        # intelex gets neither: it does not finish the hypercube's C_universum=0.3, epsilon=0 in ten minutes,
        # and RCV1's rows are sparse.
        "published search, hypercube": lambda name: search(name, *hypercube(), "linear", runs),
        "published search, RCV1": lambda name: search(name, *drawn(*reuters(), 1000), "rbf", runs),
    }
    heading("work, rows", "usvm (objective)", "scikit-learn", "intelex, float32", "usvm over its floor")
    for name, measure in work.items():
        if options.only in name:
            measure(name)
