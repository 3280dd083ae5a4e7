"""A comparison of eight draws in one thread, and on two Dask workers of one thread each."""

from distributed import Client, LocalCluster
from joblib import parallel_config
from threadpoolctl import threadpool_limits

from benchmarks.common import duration, heading, row, timed
from usvm import compare
from usvm.datasets import load_mnist_sample


def run(options):
    data = load_mnist_sample()
    X, y, U = data.X_train / 255, data.y_train, data.X_universum[:1000] / 255

    def work(repeats, n_jobs):
        return compare(
            X, y, X_universum=U, train_size=500, val_size=500, repeats=repeats, n_jobs=n_jobs, random_state=0
        )

    work(1, 1)  # loads the compiled code
    with threadpool_limits(1):
        serial = timed(lambda: work(8, 1), 1)
    local = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with local, Client(local), parallel_config("dask"):
        work(4, -1)  # each worker imports the package
        cluster = timed(lambda: work(8, -1), 1)
    heading("where", "time", "speed-up", "U-SVM's test error")
    for name, (seconds, result) in {"one thread": serial, "two Dask workers": cluster}.items():
        row(name, duration(seconds), f"{serial[0] / seconds:.2f}×", f"{result.usvm.test_error:.3%}")
