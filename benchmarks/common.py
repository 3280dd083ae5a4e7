"""What the benchmarks share: a clock, a table printer and the MNIST task."""

import compileall
import os
import statistics
import time
from functools import cache
from pathlib import Path

import numpy as np

from usvm.datasets import load_mnist

ROOT = Path(__file__).resolve().parents[1]


def shared(name):
    return Path(os.environ["USVM_DATA"], name)


def checkout_environment(checkout):
    """For a process that runs these benchmarks on the package of any checkout."""
    source = Path(checkout, "src").resolve()
    if not (source / "usvm").is_dir():
        raise SystemExit(f"{checkout} is not a checkout of usvm.")
    compileall.compile_dir(source, quiet=1)  # as installing does
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(source), str(ROOT)])}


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
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"


def mean_and_error(values):
    """Fractions as per cent, with the standard error of their mean."""
    return f"{100 * np.mean(values):.2f} ± {100 * np.std(values, ddof=1) / np.sqrt(len(values)):.2f}"


mnist = cache(load_mnist)


def digits(*wanted):
    """MNIST's training rows of these digits, with pixels in [0, 1], and their labels."""
    rows = np.isin(mnist().y_train, wanted)
    return mnist().X_train[rows] / 255, mnist().y_train[rows]
