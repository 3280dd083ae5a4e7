from importlib import resources
from unittest.mock import Mock
from urllib.error import URLError

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.utils import Bunch

from usvm import datasets
from usvm.datasets import _real, make_and, make_hypercube, make_xor


@pytest.fixture(autouse=True)
def fetchers(monkeypatch):
    """Stand-ins for scikit-learn's downloads, which fail until a test gives them an answer."""
    monkeypatch.delenv("USVM_DATA", raising=False)
    mocks = {name: Mock(side_effect=URLError("offline")) for name in dir(_real) if name.startswith("fetch_")}
    for name, mock in mocks.items():
        monkeypatch.setattr(_real, name, mock)
    return Bunch(**mocks)


def test_hypercube_is_the_manuals():
    X, y = make_hypercube(300, random_state=0)
    assert X.shape == (300, 1000)
    assert stats.kstest(X[:5].ravel(), "uniform").pvalue > 0.01
    assert_array_equal(y, np.sign(X[:, :200].sum(axis=1) - 100))


@given(st.integers(-5, 5), st.integers(1, 5), st.booleans(), st.integers(0, 99))
def test_gates_follow_their_truth_tables(low, width, binary, seed):
    for make, n_features, table in [(make_and, 20, [-1, -1, 1]), (make_xor, 6, [-1, 1, -1])]:
        X, y = make(50, feature_range=(low, low + width), binary=binary, random_state=seed)
        assert X.shape == (50, n_features)
        assert low <= X.min() < X.max() <= low + width
        assert len(np.unique(X)) == (2 if binary else X.size)
        assert_array_equal(y, np.take(table, (X[:, :2] > low + width / 2).sum(axis=1)))


@pytest.mark.parametrize("make", [make_hypercube, make_and, make_xor])
@pytest.mark.parametrize("seed", [int, np.random.RandomState, np.random.default_rng])
def test_a_seed_fixes_the_rows(make, seed):
    first, again, other = (make(3, random_state=seed(k))[0] for k in (0, 0, 1))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        (make_hypercube, "n_samples", 0),
        (make_hypercube, "n_informative", 1001),
        (make_and, "n_features", 1),
        (make_xor, "feature_range", (1, 1)),
        (make_xor, "feature_range", (0, np.inf)),
    ],
)
def test_bad_parameters_are_named(make, name, value):
    with pytest.raises(ValueError, match=name):
        make(**{"n_samples": 5, name: value})


def test_bundled_sample():
    sample = datasets.load_mnist_sample()
    for part, n_rows in [("train", 2400), ("universum", 2400), ("test", 1866)]:
        X, y = sample[f"X_{part}"], sample[f"y_{part}"]
        assert (X.shape, y.shape, X.dtype) == ((n_rows, 784), (n_rows,), np.uint8)
        assert set(y) == ({0, 1, 2, 3, 4, 6, 7, 9} if part == "universum" else {5, 8})
    folder = resources.files("usvm.datasets")
    assert len((folder / "mnist_sample.npz").read_bytes()) <= 1_000_000
    assert "LeCun" in (folder / "mnist_sample.txt").read_text()


def test_bundled_sample_holds_exact_mnist_rows(data_dir):
    sample, mnist = datasets.load_mnist_sample(), datasets.load_mnist(data_dir)
    assert_array_equal(sample.X_test, mnist.X_test[np.isin(mnist.y_test, (5, 8))])
    digit_of = dict(zip(map(bytes, mnist.X_train), mnist.y_train, strict=True))
    assert_array_equal([digit_of[bytes(row)] for row in sample.X_train], sample.y_train)
    assert_array_equal([digit_of[bytes(row)] for row in sample.X_universum], sample.y_universum)


def test_real_files(data_dir):
    rcv1, winmac = datasets.load_rcv1(data_dir), datasets.load_winmac(data_dir)
    assert len(rcv1.Y) == rcv1.X.shape[0]
    assert {"C15", "CCAT", "M14"} <= set(rcv1.topics)
    assert winmac.X.shape == (1946, 7511)
    assert_allclose(winmac.X.power(2).sum(axis=1), 1, atol=1e-4)
    news, emnist = datasets.load_newsgroups(data_dir), datasets.load_emnist(data_dir)
    assert news.X.shape == (len(news.y), len(news.vocabulary))
    assert news.groups[4] == "comp.sys.mac.hardware"
    assert emnist.X.shape == (len(emnist.y), 784)
    assert emnist.classes[36] == "a"


def test_the_argument_comes_before_the_variable(tmp_path, monkeypatch):
    for value in (1, 2):
        (tmp_path / str(value)).mkdir()
        np.savez(
            tmp_path / f"{value}/winmac.npz", data=[value], indices=[1], indptr=[0, 1], shape=[1, 3], y=[-1]
        )
    monkeypatch.setenv("USVM_DATA", str(tmp_path / "1"))
    assert_array_equal(datasets.load_winmac().X.toarray(), [[0, 1, 0]])
    assert_array_equal(datasets.load_winmac(tmp_path / "2").X.toarray(), [[0, 2, 0]])


def test_mnist_is_fetched_without_a_file(fetchers, tmp_path):
    digits = np.arange(60003) % 10
    fetchers.fetch_openml.side_effect = [(25.0 * digits[:, None], digits.astype(str).astype(object))] * 2
    for mnist in (datasets.load_mnist(), datasets.load_mnist(tmp_path)):
        assert {array.dtype for array in mnist.values()} == {np.dtype(np.uint8)}
        assert_array_equal(mnist.y_train, digits[:60000])
        assert_array_equal(mnist.X_test, [[0], [25], [50]])


def test_rcv1_is_fetched(fetchers):
    X, Y = sparse.eye(2, format="csr"), sparse.csr_matrix(np.uint8([[1, 0], [1, 1]]))
    fetchers.fetch_rcv1.side_effect = [Bunch(data=X, target=Y, target_names=np.array(["C15", "M14"], object))]
    rcv1 = datasets.load_rcv1()
    assert rcv1.X is X
    assert_array_equal(rcv1.Y[:, rcv1.topics == "M14"], [[0], [1]])


def test_newsgroups_are_fetched_and_counted(fetchers):
    texts = ["Mac mac a 42 disk"] * 5 + ["rare disk"]
    fetchers.fetch_20newsgroups.side_effect = [
        Bunch(data=texts, target=np.arange(6) // 5, target_names=["m", "w"])
    ]
    news = datasets.load_newsgroups()
    assert_array_equal(news.vocabulary, ["disk", "mac"])
    assert_array_equal(news.X.toarray()[-2:], [[1, 2], [1, 0]])
    assert_array_equal(news.groups[news.y[-2:]], ["m", "w"])


@pytest.mark.parametrize("name", ["mnist", "rcv1", "newsgroups", "winmac", "emnist"])
def test_missing_data_names_the_file_its_layout_and_its_source(name, tmp_path):
    for folder in (None, tmp_path):
        with pytest.raises(FileNotFoundError, match=rf"{name}\d*\.npz.*USVM_DATA.*holds.*Source: "):
            getattr(datasets, f"load_{name}")(folder)


def test_a_mistyped_folder_starts_no_download(fetchers, tmp_path):
    with pytest.raises(FileNotFoundError, match="There is no folder"):
        datasets.load_mnist(tmp_path / "typo")
    fetchers.fetch_openml.assert_not_called()


def test_a_file_of_another_layout_is_explained(tmp_path):
    np.savez(tmp_path / "mnist.npz", x_train=[0], y_train=[0], x_test=[0], y_test=[0])
    with pytest.raises(ValueError, match="lacks the arrays X_train, X_test"):
        datasets.load_mnist(tmp_path)
