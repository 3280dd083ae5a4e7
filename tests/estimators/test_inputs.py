"""Every form of rows, labels, weights and kernels gives the same model, and bad ones are refused by name."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from tests.reference import kernel_matrix
from tests.solver.samples import Recorder, blobs
from usvm import OpenSetClassifier, RampUniversumSVC, UniversumSVC, UniversumSVCCV
from usvm.encoders import TablePreprocessor

kernels = pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])


def tight(**parameters):
    return UniversumSVC(**{"C_universum": 0.5, "tol": 1e-9} | parameters)


def frame(rows):
    return pd.DataFrame(rows).add_prefix("x")


def wide_indices(rows):
    rows = sp.csr_array(rows)
    rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    return rows


def thin(n=40, m=15, width=60, classes=2):
    """Rows with a few full columns, many rare ones, and some that only the Universum or new rows use."""
    X, y, U = blobs(n, m, width, classes)
    new = blobs(10, 0, width, seed=1)[0]
    for rows, used in (X, width - 8), (U, width - 4), (new, width):
        rows[:, 2:] *= np.abs(rows[:, 2:]) > 2.2
        rows[:, used:] = 0
    new[:3, -3:] = 1, -2, 0.5
    return X, y, U, new


@kernels
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_any_mix_of_containers(kernel):
    X, y, U, new = thin()
    expected = tight(kernel=kernel).fit(X, y, X_universum=U).decision_function(new)
    containers = np.asfortranarray, np.ndarray.tolist, frame, sp.csc_matrix, sp.coo_array, wide_indices
    for first, second in product(containers, repeat=2):
        model = tight(kernel=kernel).fit(first(X), y, X_universum=second(U))
        assert_allclose(model.decision_function(second(new)), expected, atol=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid"])
@pytest.mark.parametrize(("container", "classes"), [(np.array, 2), (sp.csr_matrix, 2), (sp.csr_matrix, 3)])
def test_scores_can_be_rebuilt_from_the_attributes(kernel, container, classes):
    X, y, U, new = thin(classes=classes)
    model = UniversumSVC(kernel=kernel, gamma=0.1, coef0=0.5).fit(container(X), y, X_universum=container(U))
    vectors = np.vstack([X[model.support_], U[model.universum_support_]])
    assert_array_equal(sp.csr_matrix(model.support_vectors_).toarray(), vectors)
    rebuilt = kernel_matrix(new, vectors, kernel, 0.1, 3, 0.5) @ model.dual_coef_.T + model.intercept_
    assert_allclose(model.decision_function(container(new)), rebuilt.squeeze(), atol=1e-10)
    singly = np.concatenate([model.decision_function(row[None]) for row in new])
    assert_allclose(singly, rebuilt.squeeze(), atol=1e-10)
    assert hasattr(model, "coef_") == (kernel == "linear")


def test_a_frames_columns_are_matched_by_name():
    X, y, U = blobs()
    model = tight().fit(frame(X), y, X_universum=frame(U)[["x2", "x0", "x1"]])
    assert_allclose(model.dual_coef_, tight().fit(X, y, X_universum=U).dual_coef_)
    with pytest.raises(ValueError, match="different feature names"):
        model.fit(frame(X), y, X_universum=frame(U).add_suffix("!"))


@pytest.mark.parametrize("names", [[0, 1], [1, 2], [-2, 7], [1.0, 2.0], [False, True], ["no", "yes"]])
@pytest.mark.parametrize("container", [list, pd.Series, pd.Categorical])
def test_any_two_labels(names, container):
    X, y, U = blobs()
    model = tight().fit(X, container([names[code] for code in y]), X_universum=U)
    decision = tight().fit(X, y, X_universum=U).decision_function(X)
    assert model.predict(X).tolist() == [names[int(value > 0)] for value in decision]


@kernels
def test_one_versus_rest_is_a_loop_of_two_class_fits(kernel):
    X, y, U = blobs(60, 15, 4, 4)
    model = tight(kernel=kernel).fit(X, y, X_universum=U)
    loop = [tight(kernel=kernel).fit(X, y == k, X_universum=U).decision_function(X) for k in range(4)]
    assert_allclose(model.decision_function(X).T, loop, atol=1e-6)
    assert_array_equal(model.predict(X), np.argmax(loop, axis=0))


@kernels
def test_each_machine_generates_from_its_own_two_sides(kernel):
    X, y, U = blobs(30, 5, 3, 3)
    model = tight(kernel=kernel, universum=(recorder := Recorder())).fit(X, y, X_universum=U)
    assert [(sides > 0).tolist() for _, sides in recorder.seen] == [(y == k).tolist() for k in range(3)]
    assert model.n_universum_ == 5 + 3 * 4
    union = tight(kernel=kernel).fit(X, y, X_universum=np.vstack([U, recorder.generate(X, y)]))
    assert_allclose(model.decision_function(X), union.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("parameters", [{}, {"C_universum": 0}, {"cache_size": 0.005}])
@pytest.mark.parametrize("container", [np.array, sp.csr_matrix])
@pytest.mark.parametrize("classes", [2, 3])
def test_precomputed_and_callable_kernels(parameters, container, classes):
    X, y, U = blobs(classes=classes)
    rows, weights = np.vstack([X, U]), np.arange(40) % 5
    expected = tight(gamma=1, **parameters).fit(X, y, weights, X_universum=U).decision_function(rows)
    K = container(kernel_matrix(rows, rows))
    model = tight(kernel="precomputed", **parameters).fit(K[:40], y, weights, X_universum=K[40:])
    assert_allclose(model.decision_function(K), expected, atol=1e-6)
    model = tight(kernel=kernel_matrix, **parameters).fit(container(X), y, weights, X_universum=U)
    assert_allclose(model.decision_function(rows), expected, atol=1e-6)


@kernels
@pytest.mark.parametrize("container", [np.array, sp.csr_matrix])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_weight_removes_or_repeats_a_row(kernel, container, class_weight):
    X, y, U = blobs(classes=3)
    weights = np.where((np.arange(40) < 10) | (y == 0), 0, 1 + np.arange(40) % 2)
    X[weights == 0] *= 100
    copies = np.repeat(np.arange(40), weights)
    weighted = tight(kernel=kernel, class_weight=class_weight).fit(container(X), y, weights, X_universum=U)
    repeated = tight(kernel=kernel, class_weight=class_weight).fit(X[copies], y[copies], X_universum=U)
    assert_allclose(weighted.decision_function(U), repeated.decision_function(U), atol=1e-6)
    assert weighted.classes_.tolist() == [1, 2]
    assert set(weighted.support_) == set(copies[repeated.support_])


@pytest.mark.parametrize("dtype", [object, str])
@pytest.mark.parametrize("kind", [OpenSetClassifier, RampUniversumSVC, UniversumSVC, UniversumSVCCV])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_minus_one_beside_words_is_the_pile(dtype, kind):
    X, y, _ = blobs(60)
    names, is_marked = np.where(y == y[0], "ant", "bee").astype(object), np.arange(60) % 3 == 0
    marked = np.where(is_marked, -1, names).astype(dtype)
    expected = kind(random_state=0).fit(X[~is_marked], names[~is_marked], X_unlabelled=X[is_marked])
    whole = kind(random_state=0).fit(X, marked)
    in_two = kind(random_state=0).fit(X[:57], marked[:57], X_unlabelled=X[57:58])
    assert whole.classes_.tolist() == ["ant", "bee"]
    assert_allclose(whole.decision_function(X), expected.decision_function(X))
    expected.fit(X[:57][~is_marked[:57]], names[:57][~is_marked[:57]], X_unlabelled=X[is_marked])
    assert_allclose(in_two.decision_function(X), expected.decision_function(X))


def test_minus_one_is_a_class_beside_numbers_and_no_label_to_validate_on():
    X = np.arange(12.0)[:, None]
    assert UniversumSVC().fit(X, ["0", "1", "-1"] * 4).classes_.tolist() == ["-1", "0", "1"]
    with pytest.raises(ValueError, match="X_val have -1 among text labels"):
        UniversumSVCCV().fit(X, ["ant", "bee"] * 6, X_val=X + 0.5, y_val=["ant", "bee", "-1"] * 4)


@pytest.mark.parametrize("name", ["X_universum", "X_unlabelled"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_other_rows_may_lack_the_columns_that_the_model_does_not_use(name):
    random, y = np.random.default_rng(0), np.arange(60) % 2
    words = np.array([["refund", "money", "invoice", "charge"], ["crash", "error", "frozen", "broken"]])
    texts = [
        f"please help with my {' '.join(random.choice(words[code], 3))} of day {n}"
        for n, code in enumerate(y)
    ]
    X = pd.DataFrame({"text": texts, "lead_time": random.random(60), "desk": random.choice(list("abc"), 60)})
    others = pd.DataFrame({"text": [f"what is the weather like in town {n}" for n in range(20)]})
    search = UniversumSVCCV(preprocessor="auto", random_state=0).fit(X, y, **{name: others})
    assert search.score(X[["text"]], y) == 1
    with pytest.raises(ValueError, match=f"{name} lacks 'text'"):
        search.fit(X, y, **{name: X[["lead_time", "desk"]]})
    with pytest.raises(ValueError, match=f"{name} lacks 'lead_time'"):
        search.set_params(preprocessor=TablePreprocessor(keep=["lead_time"])).fit(X, y, **{name: others})
    table = frame(blobs()[0])
    for model in UniversumSVC(), RampUniversumSVC(), UniversumSVCCV(preprocessor="auto"):
        with pytest.raises(ValueError, match=f"{name} lacks 'x2'"):
            model.fit(table, blobs()[1], **{name: table[["x0", "x1"]]})


def test_the_universum_does_not_change_the_kernel():
    X, y, U = blobs()
    scaled, given = (tight(gamma=g).fit(X, y, X_universum=5 * U) for g in ("scale", 1 / (3 * X.var())))
    assert_allclose(scaled.decision_function(X), given.decision_function(X), atol=1e-7)


@pytest.mark.parametrize("empty", [None, [], (), (None,), ([],), np.empty((0, 3)), sp.csr_matrix((0, 3))])
def test_an_empty_universum_gives_the_plain_svm(empty):
    X, y, _ = blobs()
    model = tight().fit(X, y, X_universum=empty)
    assert_array_equal(model.dual_coef_, tight(C_universum=0).fit(X, y).dual_coef_)
    assert model.n_universum_ == 0


@kernels
def test_input_is_never_written_to(kernel, tmp_path):
    X, y, U, _ = thin(250)
    expected = UniversumSVC(kernel=kernel).fit(X, y, X_universum=U).decision_function(X)

    def mapped(array):
        np.save(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.npy", array)
        return np.load(path, mmap_mode="r")

    def mapped_sparse(rows, order):
        rows = sp.csr_matrix(rows[:, order])
        arrays = rows.data, np.arange(60, dtype=np.int32)[order][rows.indices], rows.indptr
        return sp.csr_matrix(tuple(map(mapped, arrays)), shape=rows.shape)

    orders = slice(None), slice(None, None, -1)
    for rows, others in [
        (mapped(X), mapped(U)),
        *((mapped_sparse(X, o), mapped_sparse(U, o)) for o in orders),
    ]:
        model = UniversumSVC(kernel=kernel).fit(rows, mapped(y), mapped(np.ones(250)), X_universum=others)
        assert_allclose(model.decision_function(rows), expected, atol=0.02)


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "C": [0, -1, np.inf, np.nan, "1"],
        "C_universum": [-0.1, np.inf],
        "epsilon": [-0.1, np.nan],
        "kernel": ["cubic", None],
        "gamma": [-1, "large"],
        "degree": [-1, 2.5],
        "coef0": [np.inf],
        "universum": ["auto", np.ones((2, 3)), {"a": Recorder()}],
        "universum_loss": ["hinge"],
        "class_weight": ["equal", {0: -1}, {0: np.nan}, {"a": 1}],
        "multi_class": ["ovo"],
        "tol": [0],
        "cache_size": [0],
        "max_iter": [-2, 1.5],
        "max_time": [0],
        "n_jobs": [0],
    }.items(),
)
def test_a_bad_parameter_is_named(name, values):
    X, y, _ = blobs()
    for value in values:
        with pytest.raises(ValueError, match=f"^{name} "):
            UniversumSVC(**{name: value}).fit(X, y)


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({}, {"X": np.full((40, 3), np.nan)}, "X contains NaN"),
        ({}, {"X": 1e200 * blobs()[0] + 1e200}, "too large"),
        ({}, {"X_universum": [[0, np.inf, 0]]}, "X_universum contains infinity"),
        ({}, {"X_universum": np.ones((5, 4))}, "X_universum has 4 features, but X has 3"),
        ({}, {"X_universum": {"a": np.ones((5, 3))}}, "named candidates"),
        ({}, {"X_universum": Recorder()}, "universum="),
        ({}, {"y": np.ones(40)}, "only one class"),
        ({}, {"y": np.linspace(0, 1, 40)}, "continuous"),
        ({}, {"y": np.arange(39) % 2}, "inconsistent numbers"),
        ({}, {"sample_weight": np.arange(40) % 2}, "weight zero, has only one class"),
        ({}, {"sample_weight": np.arange(40) - 1}, "sample_weight must be finite and not negative"),
        ({}, {"sample_weight": np.full(40, np.inf)}, "sample_weight must be finite"),
        ({}, {"sample_weight": np.ones(5)}, "sample_weight has shape"),
        ({"kernel": "poly", "degree": 30, "gamma": 1e4}, {}, "overflows with degree=30"),
        ({"kernel": "precomputed"}, {}, "must be square"),
        ({"kernel": "precomputed", "universum": Recorder()}, {}, "generator needs features"),
        ({"kernel": lambda A, B: np.ones(3)}, {}, "callable kernel returned shape"),
        ({"kernel": lambda A, B: A @ B.T * np.nan}, {}, "callable kernel returned NaN"),
    ],
)
def test_bad_input_is_named_and_leaves_no_model(parameters, arguments, message):
    X, y, _ = blobs()
    model = UniversumSVC(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": y} | arguments)
    with pytest.raises(NotFittedError):
        model.predict(X)
