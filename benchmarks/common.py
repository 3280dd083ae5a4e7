"""What the benchmarks share: a clock, a table printer and the MNIST task."""

import statistics
import time
from functools import cache

import numpy as np

from usvm.datasets import load_mnist


def timed(function, runs):
    """The median seconds of `runs` calls, and the last result."""
    seconds = []
    for _ in range(runs):
        result = None  # frees the last one's memory
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def heading(*columns):
    row(*columns)
    print("|" + "---|" * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def duration(seconds):
    return f"{seconds:.3g} s"


def mean_and_error(values):
    """Fractions as per cent, with the standard error of their mean."""
    return f"{100 * np.mean(values):.2f} ± {100 * np.std(values, ddof=1) / np.sqrt(len(values)):.2f}"


mnist = cache(load_mnist)


def digits(*wanted):
    """MNIST's training rows of these digits, with pixels in [0, 1], and their labels."""
    rows = np.isin(mnist().y_train, wanted)
    return mnist().X_train[rows] / 255, mnist().y_train[rows]
