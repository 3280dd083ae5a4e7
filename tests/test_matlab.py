import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.io import loadmat, savemat
from sklearn.svm import SVC

from tests.reference import kernel_matrix
from tests.universvm import original
from usvm import matlab
from usvm.datasets import load_mnist_sample

EXAMPLES = Path(__file__).parents[1] / "examples"
PARAM = {"t": "rbf", "cset": [0.1, 10], "gset": [0.01, 0.2], "Cset": [0.03, 0.5], "Gset": [0.1]}


def struct(size, seed, width=20):
    y = np.resize([-1, 1, 1], size)
    return {"X": np.random.default_rng(seed).normal(size=(size, width)) / 2 + 0.15 * y[:, None], "y": y}


# The training and Universum matrices are square, as in the manual's first example.
DATA = {"trn": struct(20, 0), "val": struct(60, 1), "tst": struct(50, 2)}
DATA["univ"] = {"X": np.random.default_rng(3).normal(size=(20, 20)) / 2, "y": np.full(20, -2)}


@pytest.fixture(scope="module")
def result():
    return matlab.ExpwithValSet(*DATA.values(), PARAM)


def test_the_two_steps_and_the_order_of_results(result):
    RPred, RPredU, Remp, RempU, model, modelU, output, outputU, optparam = result
    (X, y), val, test, (U, _) = (tuple(one.values()) for one in DATA.values())
    svcs = [SVC(C=C, gamma=g, tol=1e-8).fit(X, y) for C in PARAM["cset"] for g in PARAM["gset"]]
    svc = max(svcs, key=lambda svc: svc.score(*val))
    rows = np.vstack([X, U])

    def usvm(ratio):
        beta, b = original.fit(
            kernel_matrix(rows, rows, gamma=svc.gamma), y, 20, c=svc.C, C=ratio * svc.C, G=0.1
        )
        return lambda new: kernel_matrix(new, rows, gamma=svc.gamma) @ beta + b

    ratio = max(PARAM["Cset"], key=lambda ratio: np.mean(np.sign(usvm(ratio)(val[0])) == val[1]))
    assert optparam == {"c": svc.C, "g": svc.gamma, "d": [], "C": ratio * svc.C, "G": 0.1}
    for f, risks, fitted, projections in [
        (svc.decision_function, (RPred, Remp), model, output),
        (usvm(ratio), (RPredU, RempU), modelU, outputU),
    ]:
        assert risks == pytest.approx([100 * np.mean(np.sign(f(A)) != b) for A, b in (test, (X, y))])
        assert (projections.train.nocls1, projections.train.nocls2) == (13, 7)
        assert_allclose(projections.train.projection, f(np.vstack([X[y > 0], X[y < 0]])), atol=5e-3)
        assert_allclose(projections.test.projection, f(test[0]), atol=5e-3)
        assert (fitted.alpha.shape, fitted.sv.X.shape) == ((fitted.nsv, 1), (20, fitted.nsv))
        rebuilt = kernel_matrix(U, fitted.sv.X.T, gamma=optparam.g) @ fitted.alpha[:, 0] + fitted.b0
        assert_allclose(rebuilt, f(U), atol=5e-3)
        assert_allclose(matlab.getUnivProj(fitted, DATA["univ"]), rebuilt, atol=1e-10)


@pytest.mark.parametrize("form", [np.array, np.transpose, lambda X: sp.csc_matrix(X.T)])
@pytest.mark.parametrize(
    "mode",
    [
        {},
        {"squeeze_me": True},
        {"struct_as_record": False},
        {"struct_as_record": False, "squeeze_me": True},
        {"simplify_cells": True},
        {"matlab_compatible": True},
    ],
)
def test_structs_from_a_mat_file(result, tmp_path, mode, form):
    def stored(variables):
        savemat(tmp_path / "file.mat", variables)
        loaded = loadmat(tmp_path / "file.mat", **mode)
        return [loaded[name] for name in variables]

    structs = stored({name: one | {"X": form(one["X"])} for name, one in DATA.items()} | {"param": PARAM})
    again = matlab.ExpwithValSet(*structs)
    assert (again[:4], again[8]) == (result[:4], result[8])
    (model,) = stored({"model": again[5]})
    assert_allclose(
        matlab.getUnivProj(model, structs[3]), matlab.getUnivProj(result[5], DATA["univ"]), atol=5e-3
    )


@pytest.mark.parametrize(
    ("fields", "svc"),
    [
        ({"t": "rbf", "g": 0.5}, SVC(gamma=0.5)),
        ({"t": "linear", "g": []}, SVC(kernel="linear")),
        ({"t": "poly", "g": 0.5, "d": 2.0, "r": 1}, SVC(kernel="poly", gamma=0.5, degree=2, coef0=1)),
    ],
)
def test_an_empty_cset_takes_the_given_parameters(fields, svc):
    param = SimpleNamespace(**PARAM | fields | {"cset": [], "c": 3})
    *_, model, _, _, _, optparam = matlab.ExpwithValSet(*DATA.values(), param)
    svc.set_params(C=3).fit(*DATA["trn"].values())
    assert (optparam.c, optparam.g) == (3, fields["g"])
    assert_allclose(
        matlab.getUnivProj(model, DATA["tst"]), svc.decision_function(DATA["tst"]["X"]), atol=5e-3
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"trn": {"X": np.eye(2), "y": [0, 1]}}, r"trndata.y must hold \+1 and -1"),
        ({"val": {"X": np.eye(2)}}, "valdata.y is missing"),
        ({"tst": {"X": np.eye(2), "y": [1, 1, -1]}}, "tstdata.y has 3 labels"),
        ({"tst": struct(5, 0, width=3)}, "tstdata.X has 3 features"),
        ({"param": {"t": "cubic"}}, "param.t must be"),
        ({"param": {"t": "rbf", "cset": [], "c": 1}}, "param.g is missing"),
    ],
)
def test_a_wrong_struct_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        matlab.ExpwithValSet(*(DATA | {"param": PARAM} | change).values())


def test_the_histogram_puts_class_1_first():
    figure = matlab.hist_of_output_with_univ([[1], [1], [-1]], [0.0], 2.0, 1.0)
    peaks = {}
    for step in figure.axes[0].patches[:3]:
        shares, edges, _ = step.get_data()
        peaks[step.get_label()] = (shares.max(), round(edges[shares.argmax()]))
    plt.close(figure)
    assert peaks == {"1": (1, 1), "-1": (1, -1), "Universum": (1, 0)}


def test_the_generators():
    data = matlab.generateHypercubedata(30, 8.0, 4, random_state=0)
    assert np.array_equal(data.y, np.sign(data.X[:, :4].sum(axis=1) - 2))
    pair = {"X": [[0, 8], [4, 0]], "y": [1, -1]}
    assert matlab.generateUnivSamp(pair, 1, 0.75).X.tolist() == [[1, 6]]
    universum = matlab.generateUnivSamp(pair, 1, 0.75, examples_in="columns")
    assert (universum.X.tolist(), universum.y.tolist()) == ([[2], [3]], [-2])


@pytest.fixture(scope="module")
def small_mnist(tmp_path_factory):
    folder, sample = tmp_path_factory.mktemp("mnist"), load_mnist_sample()
    X, y = np.vstack([sample.X_train, sample.X_universum]), np.append(sample.y_train, sample.y_universum)
    np.savez(folder / "mnist.npz", X_train=X, y_train=y, X_test=sample.X_test, y_test=sample.y_test)
    return folder


def test_mnistdata(small_mnist):
    mnist = np.load(small_mnist / "mnist.npz")
    digits = {
        row.tobytes(): digit for row, digit in zip(mnist["X_train"] / 255, mnist["y_train"], strict=True)
    }
    trn, val, tst, univ = matlab.mnistdata(5, 8, 3, 20, 10, [], 15, random_state=1, data_dir=small_mnist)
    rows = [row.tobytes() for part in (trn, val, univ) for row in part.X]
    assert len(set(rows)) == 75
    assert [digits[row] for row in rows] == np.repeat([5, 8, 5, 8, 3], [20, 20, 10, 10, 15]).tolist()
    assert [*trn.y, *univ.y] == np.repeat([1, -1, -2], [20, 20, 15]).tolist()
    assert (tst.y.tolist(), tst.X.max()) == ([1] * 892 + [-1] * 974, 1)
    other = matlab.mnistdata(5, 8, [1, 6], 20, 10, None, 5, random_state=1, data_dir=small_mnist)
    assert np.array_equal(other[0].X, trn.X)
    with pytest.raises(ValueError, match="different digits"):
        matlab.mnistdata(5, 8, 5, 20, 10, [], 15, data_dir=small_mnist)
    with pytest.raises(ValueError, match="are needed"):
        matlab.mnistdata(5, 8, 3, 9000, 10, [], 15, data_dir=small_mnist)


def test_a_slice_of_example_1(tmp_path):
    RPred, RPredU, *_ = runpy.run_path(EXAMPLES / "example1.py")["example1"](1, 100, tmp_path, 0)
    assert 30 < RPred[1] < 55
    assert abs(RPredU[1] - RPred[1]) < 5
    assert (tmp_path / "example1_run1.png").exists()


def test_a_slice_of_example_2(tmp_path, small_mnist):
    results = runpy.run_path(EXAMPLES / "example2.py")["example2"](1, 60, tmp_path, 0, small_mnist)
    assert all(2 < risks[1] < 20 for risks in results[:4])
    assert len({(optparam[1].c, optparam[1].g) for optparam in results[4:]}) == 1
    assert len(list(tmp_path.glob("*.png"))) == 3
