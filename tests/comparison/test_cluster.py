"""Real worker processes, on loopback, give the serial results."""

import os
from pathlib import Path

import dask
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, TransformerMixin

from tests.solver.samples import blobs
from usvm import UniversumSVCCV, compare
from usvm.universum import RandomAveraging

X, Y, U = blobs(120)
GRIDS = {"Cs": [1, 10], "gammas": [0.1, 1], "ratios": [0.1, 1], "epsilons": [0.05], "cv": 3}


def witness(folder, fatal=False):
    """A transformer that notes each process that receives or uses it. If `fatal`, it kills one worker."""
    parent = os.getpid()

    class Witness(TransformerMixin, BaseEstimator):  # a local class travels by value
        def __sklearn_clone__(self):
            return self

        def __setstate__(self, state):
            with Path(folder, f"arrivals-{os.getpid()}").open("a") as file:
                file.write(".")

        def __getstate__(self):
            return True

        def transform(self, X):
            return X

        def __sklearn_is_fitted__(self):
            return True

        def fit(self, X, y):
            if os.getpid() != parent:
                Path(folder, f"worked-{os.getpid()}").touch()
                if fatal and not Path(folder, "killed").exists():
                    Path(folder, "killed").touch()
                    os._exit(1)
            return self

    return Witness()


def comparison(preprocessor, n_jobs):
    search = UniversumSVCCV(preprocessor=preprocessor, **GRIDS)
    options = {"train_size": 60, "repeats": 8, "random_state": 0}
    result = compare(X, Y, X_universum=U, estimator=search, n_jobs=n_jobs, **options)
    return result.draws, result.interval


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None}
    with dask.config.set({"distributed.scheduler.active-memory-manager.start": False}):  # as the docs advise
        cluster = LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with cluster, Client(cluster) as client:
        yield client


@pytest.mark.usefixtures("client")
@pytest.mark.slow
def test_a_search_sends_its_data_to_each_worker_once(tmp_path):
    search = UniversumSVCCV(
        universum=RandomAveraging(20), random_state=0, preprocessor=witness(tmp_path), **GRIDS | {"cv": 8}
    )
    serial = search.fit(X, Y).cv_results_["mean_test_score"]
    with parallel_config("dask"):
        search.set_params(n_jobs=-1).fit(X, Y)
    assert_allclose(search.cv_results_["mean_test_score"], serial, atol=1e-12)
    workers = [path.name.removeprefix("worked-") for path in tmp_path.glob("worked-*")]
    assert workers
    assert [(tmp_path / f"arrivals-{pid}").read_text() for pid in workers] == ["."] * len(workers)


@pytest.mark.usefixtures("client")
@pytest.mark.slow
def test_a_comparison_survives_the_death_of_a_worker(tmp_path):
    with parallel_config("dask"):
        spread = comparison(witness(tmp_path, fatal=True), -1)
    assert (tmp_path / "killed").exists()
    assert spread == comparison(witness(tmp_path), 1)


@pytest.mark.slow
def test_local_processes_give_the_serial_results(tmp_path):
    assert comparison(witness(tmp_path), 2) == comparison(witness(tmp_path), 1)
    assert list(tmp_path.glob("worked-*"))
