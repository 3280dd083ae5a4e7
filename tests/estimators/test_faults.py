"""Faults of other SVM tools: precision, limits, memory and threads."""

import os
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from tests.reference import audit
from tests.solver.samples import blobs
from usvm import UniversumSVC
from usvm._runtime import threads as _threads
from usvm.universum import RandomAveraging

kernels = pytest.mark.parametrize("kernel", ["linear", "rbf"])


@pytest.mark.parametrize(("scale", "C"), [(1000, 1), (1, 1e10)])
def test_problems_on_which_smo_never_finishes(scale, C):
    X, y, U = blobs(width=2, apart=0)
    model = UniversumSVC(C, kernel="linear").fit(X * scale, y, X_universum=U * scale)
    assert audit(model, X * scale, y, U * scale)[0] <= model.tol


def test_a_problem_beyond_float64_ends_with_the_gap_and_the_cause():
    model = UniversumSVC(1e10, kernel="poly", degree=2, gamma=1)
    with pytest.warns(ConvergenceWarning, match="duality gap of .* scale the features"):
        model.fit([[1, 99999], [2, 99999], [3, 99999]], [0, 1, 0])
    assert np.isfinite(model.decision_function([[1, 99999]])).all()


def test_two_nearly_equal_long_rows():
    X = [[1, 99999], [2, 99999]]
    assert UniversumSVC(kernel="poly", degree=2).fit(X, [0, 1]).predict(X).shape == (2,)


@pytest.mark.parametrize(("kernel", "offset"), [("linear", 1e6), ("rbf", 1e8)])
@pytest.mark.parametrize("container", [np.array, sp.csr_matrix])
@pytest.mark.parametrize(("n", "width", "tol"), [(40, 2, 1e-7), (300, 50, 1e-3)])
def test_an_offset_changes_nothing(kernel, offset, container, n, width, tol):
    X, y, U = blobs(n, width=width)
    expected = UniversumSVC(kernel=kernel, tol=1e-7).fit(X, y, X_universum=U).decision_function(X)
    X, U = container(X + offset), container(U + offset)
    model = UniversumSVC(kernel=kernel, tol=tol).fit(X, y, X_universum=U)
    assert_allclose(model.decision_function(X), expected, atol=max(30 * tol, 1e-5))


def test_rows_far_larger_than_in_training_are_refused_and_not_scored_nan():
    X, y, _ = blobs()
    with pytest.raises(ValueError, match="overflows on these rows"):
        UniversumSVC(kernel="poly").fit(X, y).predict(X * 1e150)


@kernels
@pytest.mark.parametrize(("name", "value"), [("max_iter", 0), ("max_iter", 50), ("max_time", 1e-9)])
def test_a_limit_gives_a_feasible_model_and_a_warning(kernel, name, value):
    X, y, U = blobs(300, 50)
    model = UniversumSVC(1e4, kernel=kernel, **{name: value})
    with pytest.warns(ConvergenceWarning, match=f"duality gap of .* {name} was reached"):
        model.fit(X, y, X_universum=U)
    assert audit(model, X, y, U)[0] > model.tol
    assert name == "max_time" or model.n_iter_.item() == value


@kernels
def test_progress_is_printed_only_on_request(kernel, capsys):
    X, y, _ = blobs()
    UniversumSVC(kernel=kernel).fit(X, y)
    assert capsys.readouterr() == ("", "")
    UniversumSVC(kernel=kernel, verbose=True).fit(X, y)
    assert "iterations, violation" in capsys.readouterr().err


def test_an_interrupted_fit_leaves_the_last_model():
    def interrupt(A, B):
        raise KeyboardInterrupt

    X, y, _ = blobs()
    model = UniversumSVC().fit(X, y)
    expected = model.decision_function(X)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(kernel=interrupt).fit(X[:, :2], y + 5)
    assert_array_equal(model.decision_function(X), expected)
    assert model.classes_.tolist() == [0, 1]


def peak_megabytes(function):
    function()  # compiles
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_wide_sparse_rows_are_never_densified(kernel):
    X = sp.random(400, 300_000, 1e-4, "csr", random_state=np.random.default_rng(0))  # 900 MB if dense
    model = UniversumSVC(kernel=kernel, universum=RandomAveraging(50))
    assert peak_megabytes(lambda: model.fit(X[:300], np.arange(300) % 2, X_universum=X[300:]).predict(X)) < 20


@pytest.mark.parametrize("parameters", [{}, {"multi_class": "joint", "fit_intercept": False}])
def test_the_cache_is_bounded(parameters):
    X, y, _ = blobs(4000, apart=4)  # 64 MB of kernel values in float32
    assert peak_megabytes(lambda: UniversumSVC(cache_size=2, **parameters).fit(X, y)) < 30


def test_prediction_is_chunked():
    X, y, _ = blobs(300)
    model, rows = UniversumSVC(0.01).fit(X, y), np.tile(X, (300, 1))  # 200 MB of kernel values
    assert peak_megabytes(lambda: model.predict(rows)) < 50


@pytest.mark.parametrize(("megabytes", "remedy"), [(8, "lower cache_size"), (0.1, "fewer rows")])
@pytest.mark.parametrize(
    "parameters", [{}, {"kernel": "linear", "multi_class": "joint", "fit_intercept": False}]
)
def test_a_fit_that_cannot_fit_in_memory_is_refused(monkeypatch, megabytes, remedy, parameters):
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": megabytes, "SC_PAGE_SIZE": 2**20}.get)
    with pytest.raises(MemoryError, match=remedy):
        UniversumSVC(**parameters).fit(*blobs(2000)[:2])


@kernels
def test_threads_do_not_defeat_random_state(kernel):
    X, y, _ = blobs(240, classes=3)

    def fit(seed):
        model = UniversumSVC(kernel=kernel, universum=RandomAveraging(30), random_state=seed)
        return model.fit(X, y).decision_function(X)

    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(list(pool.map(fit, [0, 1] * 8)), [fit(0), fit(1)] * 8)
    assert not np.array_equal(fit(0), fit(1))


@kernels
def test_thread_limits_are_obeyed_and_change_no_result(kernel, monkeypatch):
    X, y, U = blobs(700, 50, 4, 4)
    with threadpool_limits(2), warnings.catch_warnings(action="error"):
        expected = UniversumSVC(kernel=kernel).fit(X, y, X_universum=U).decision_function(X)
    monkeypatch.delattr(_threads.threading, "Thread")
    with threadpool_limits(1):
        model = UniversumSVC(kernel=kernel, n_jobs=-1).fit(X, y, X_universum=U)
        assert_allclose(model.decision_function(X), expected, atol=0.01)


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(ConvergenceWarning) as caught:
        UniversumSVC(max_iter=1).fit(*blobs()[:2])
    assert caught[0].filename == __file__


def test_an_overflowing_cost_and_a_bad_seed_are_refused_by_name():
    X, y, _ = blobs()
    with pytest.raises(ValueError, match="C times a row's weight"):
        UniversumSVC(1e200).fit(X, y, sample_weight=1e200)
    with pytest.raises(ValueError, match="random_state must be"):
        UniversumSVC(random_state="seed").fit(X, y)
