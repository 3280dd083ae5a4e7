"""Sixteen draws of a comparison in one thread, and on two processes or Dask workers of one thread each."""

import os
from unittest.mock import patch

from distributed import Client, LocalCluster
from joblib import parallel_config
from threadpoolctl import threadpool_limits

from benchmarks.common import duration, heading, row, timed
from usvm import compare
from usvm.datasets import load_mnist_sample

# Dask's default makes the C library hand back, and fault in again, the memory of every temporary array.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": "33554432", "MALLOC_TRIM_THRESHOLD_": "268435456"}


def run(options):
    data = load_mnist_sample()
    X, y, U = data.X_train / 255, data.y_train, data.X_universum[:1000] / 255

    def work(repeats, n_jobs):
        return compare(
            X, y, X_universum=U, train_size=500, val_size=500, repeats=repeats, n_jobs=n_jobs, random_state=0
        )

    work(1, 1)  # loads the compiled code
    with threadpool_limits(1):
        results = {"one thread": timed(lambda: work(16, 1), 1)}
    work(4, 2)  # each process imports the package
    results["two local processes"] = timed(lambda: work(16, 2), 1)
    for name, settings in {"two Dask workers": {}, "the same, keeping freed memory": KEEP_MEMORY}.items():
        with patch.dict(os.environ, settings):
            local = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
        with local, Client(local), parallel_config("dask"):
            work(4, -1)
            results[name] = timed(lambda: work(16, -1), 1)
    heading("where", "time", "speed-up", "U-SVM's test error")
    for name, (seconds, result) in results.items():
        ratio = results["one thread"][0] / seconds
        row(name, duration(seconds), f"{ratio:.2f}×", f"{result.usvm.test_error:.3%}")
