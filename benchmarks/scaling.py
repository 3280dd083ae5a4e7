"""Time and memory at ten times the rows. Each fit has a process of its own, so that its peak is its own."""

import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import scipy.sparse as sp

from benchmarks.common import duration, heading, row, timed
from benchmarks.workloads import COSTS, GAMMA, all_of_mnist, generated_text
from usvm import UniversumSVC


def kernel_problem(rows, cache_size):
    X, signs, U = all_of_mnist()
    model = UniversumSVC(COSTS[0], C_universum=COSTS[1], epsilon=COSTS[2], gamma=GAMMA, cache_size=cache_size)
    return model, X[: len(X) * rows // 60_000], signs[: len(X) * rows // 60_000], U[: len(U) * rows // 60_000]


def sparse_problem(rows, cache_size):
    return UniversumSVC(kernel="linear", cache_size=cache_size), *generated_text(rows)


def tall_problem(rows, cache_size):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 20))
    signs = np.sign(X[:, 0] + random.normal(size=rows))
    return (
        UniversumSVC(kernel="linear", cache_size=cache_size),
        X[rows // 10 :],
        signs[rows // 10 :],
        X[: rows // 10],
    )


def measure(problem, rows, cache_size):
    """Seconds, support vectors, and the MB of the data and of the whole process at its peak."""
    model, X, signs, U = problem(rows, cache_size)
    for kernel in ("linear", "rbf"):  # loads the compiled code
        UniversumSVC(kernel=kernel).fit(X[:300], signs[:300])
    seconds, _ = timed(lambda: model.fit(X, signs, X_universum=U), 1)
    data = sum(12 * part.nnz if sp.issparse(part) else part.nbytes for part in (X, U))
    return (
        seconds,
        model.dual_coef_.shape[1],
        data / 2**20,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10,
    )


def run(options):
    heading("problem", "rows", "cache_size", "time", "support vectors", "data", "peak")
    for name, problem, sizes in (
        ("RBF, MNIST", kernel_problem, [(6000, 2000), (60_000, 4000), (60_000, 2000), (60_000, 500)]),
        ("linear, sparse", sparse_problem, [(10**5, 2000), (10**6, 2000)]),
        ("linear, 20 dense columns", tall_problem, [(10**5, 2000), (10**6, 2000)]),
    ):
        for rows, cache_size in sizes if options.only in name else []:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                seconds, support, data, peak = process.submit(measure, problem, rows, cache_size).result()
            row(
                name,
                f"{rows:,}",
                cache_size,
                duration(seconds),
                f"{support:,}",
                f"{data:,.0f} MB",
                f"{peak:,.0f} MB",
            )
