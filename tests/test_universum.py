import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn.base import clone

from usvm import UniversumSVC
from usvm.datasets import make_and, make_hypercube
from usvm.universum import FeatureResampling, MeanOfClosest, RandomAveraging, UniformNoise, UnitVectors

GENERATORS = [RandomAveraging(30), MeanOfClosest(30), FeatureResampling(30), UniformNoise(30), UnitVectors()]
every_generator = pytest.mark.parametrize("generator", GENERATORS, ids=repr)
dense_and_sparse = pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
labels = st.lists(st.integers(0, 3), min_size=2, max_size=12).filter(lambda y: len(set(y)) > 1).map(np.array)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    return rng.integers(200, 256, (40, 5)) * (rng.random((40, 5)) < 0.6) * 1.0, np.arange(40) % 3


def dense(rows):
    return rows.toarray() if sparse.issparse(rows) else rows


def mixed_pairs(rows):
    """Which two rows of an identity matrix each row mixes."""
    return [tuple(np.flatnonzero(row)) for row in rows]


@every_generator
@pytest.mark.parametrize("seed", [int, np.random.RandomState, np.random.default_rng])
def test_a_seed_fixes_the_rows(generator, seed, data):
    rows = generator.generate(*data, seed(1))
    assert_array_equal(rows, clone(generator).generate(*data, seed(1)))
    if not isinstance(generator, UnitVectors):
        assert not np.array_equal(rows, generator.generate(*data, seed(2)))


@every_generator
def test_global_random_state_is_left_alone(generator, data):
    before = repr(np.random.get_state()[1:3])  # noqa: NPY002
    generator.generate(*data)
    assert repr(np.random.get_state()[1:3]) == before  # noqa: NPY002


@every_generator
@pytest.mark.parametrize(
    "convert", [pd.DataFrame, np.ndarray.tolist, np.uint8, np.float32, np.asfortranarray]
)
def test_containers_and_label_types_do_not_matter(generator, convert, data):
    X, y = data
    rows = generator.generate(convert(X), pd.Series(np.array(["a", "b", "c"])[y]), 0)
    assert type(rows) is np.ndarray
    assert rows.dtype == np.float64
    assert_allclose(rows, generator.generate(X, y, 0))


@every_generator
@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_rows_give_sparse_rows(generator, container, data):
    X, y = data
    rows = generator.generate(container(X), y, 0)
    assert rows.dtype == np.float64
    assert isinstance(rows, np.ndarray if isinstance(generator, UniformNoise) else sparse.csr_matrix)
    if not isinstance(generator, FeatureResampling):
        assert_allclose(dense(rows), generator.generate(X, y, 0))


@every_generator
def test_read_only_unsorted_duplicated_entries(generator):
    X = sparse.csr_array(([1.0, 2, 3, 4, 5], np.int64([2, 0, 2, 1, 0]), np.int64([0, 3, 4, 5])), shape=(3, 3))
    for part in (X.data, X.indices, X.indptr):
        part.flags.writeable = False
    tidy = sparse.csr_array([[2.0, 0, 4], [0, 4, 0], [5, 0, 0]])
    assert_allclose(dense(generator.generate(X, [0, 1, 1], 0)), dense(generator.generate(tidy, [0, 1, 1], 0)))
    assert_array_equal(X.indices, [2, 0, 2, 1, 0])


@every_generator
@dense_and_sparse
def test_all_zero_rows(generator, container):
    rows = dense(generator.generate(container(np.zeros((4, 2))), [0, 0, 1, 1], 0))
    assert np.abs(rows).max() == isinstance(generator, UnitVectors)


@given(labels, st.integers(1, 120), st.integers(0, 99))
def test_averaging_uses_every_pair_before_repeating_one(y, n_samples, seed):
    used = Counter(mixed_pairs(RandomAveraging(n_samples).generate(np.eye(len(y)), y, seed)))
    counts = [used[i, j] for i, j in itertools.combinations(range(len(y)), 2) if y[i] != y[j]]
    assert sum(counts) == used.total() == n_samples
    assert max(counts) - min(counts) <= 1


@pytest.mark.parametrize(
    ("sizes", "expected"), [((1, 1), 1), ((10, 6), 15), ((4, 4, 2), 8), ((10**5, 10**5), 1000)]
)
def test_default_number_of_averages(sizes, expected):
    y = np.repeat(np.arange(len(sizes)), sizes)
    assert RandomAveraging().generate(y[:, None], y, 0).shape == (expected, 1)


def test_weight_belongs_to_the_positive_class():
    assert_allclose(RandomAveraging(weight=0.75).generate([[4, 0], [0, 8]], [1, -1]), [[3, 2]])


@dense_and_sparse
@given(y=labels, seed=st.integers(0, 99))
def test_whole_classes_give_their_closest_pair(container, y, seed):
    X = np.random.default_rng(seed).normal(size=(len(y), 3))
    means = []
    for a, b in itertools.combinations(set(y), 2):
        p, q = min(
            itertools.product(X[y == a], X[y == b]), key=lambda pair: np.linalg.norm(pair[0] - pair[1])
        )
        means.append((p + q) / 2)
    rows = dense(MeanOfClosest(20, n_candidates=12).generate(container(X), y, seed))
    assert cdist(rows, means).min(axis=1).max() < 1e-12


@pytest.mark.parametrize(("size", "n_candidates"), [(5, 3), (5, 1), (3000, 4)])
def test_candidates_are_a_uniform_subset(size, n_candidates):
    # The closest pair is the least candidate of each class, and the second feature tells which that was.
    ranks = np.arange(size)
    X = np.vstack([np.c_[1 + ranks, ranks / 1024], np.c_[-1 - ranks, 0 * ranks]])
    rows = MeanOfClosest(2000, n_candidates=n_candidates).generate(X, np.repeat([0, 1], size), 0)
    least = stats.nhypergeom(size, size - n_candidates, 1)
    assert np.mean(rows[:, 1] * 2048) == pytest.approx(least.mean(), abs=4 * least.std() / np.sqrt(2000))
    assert np.max(rows[:, 1] * 2048) <= size - n_candidates


def test_an_offset_does_not_change_the_closest_pair():
    X, y = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 2
    assert_allclose(
        MeanOfClosest(50).generate(X + 1e8, y, 0) - 1e8, MeanOfClosest(50).generate(X, y, 0), atol=1e-6
    )


@dense_and_sparse
def test_resampled_features_are_independent_with_their_own_frequencies(container):
    X = np.array([[0, 0, 7, 0], [0, 0, 7, 0], [1, 5, 7, 0], [2, 0, 7, 0]])
    rows = dense(FeatureResampling(4000).generate(container(X), [0, 0, 1, 1], 0))
    seen, chances = Counter(map(tuple, rows)), Counter(itertools.product(*X.T))
    assert seen.keys() == chances.keys()
    assert (
        stats.chisquare([seen[k] for k in chances], [4000 * chances[k] / 256 for k in chances]).pvalue > 0.01
    )


def test_noise_is_uniform_over_each_features_range():
    rows = UniformNoise(2000).generate([[-3, 10, 4], [5, 11, 4], [0, 10, 4]], [0, 1, 1], 0)
    assert stats.kstest(rows[:, 0], stats.uniform(-3, 8).cdf).pvalue > 0.01
    assert stats.kstest(rows[:, 1], stats.uniform(10, 1).cdf).pvalue > 0.01
    assert_array_equal(rows[:, 2], 4)


def test_unit_vectors():
    X, y = [[3, 4], [0, -5]], [0, 1]
    assert_allclose(UnitVectors().generate(X, y), [[10, 0], [0, 10], [-10, 0], [0, -10]])
    assert_array_equal(UnitVectors(scale=2, both_signs=False).generate(X, y), [[2, 0], [0, 2]])


def noise_features_kept(X, y, generator, cost):
    model = UniversumSVC(kernel="linear", C_universum=cost, epsilon=0, universum=generator).fit(X, y)
    kept = np.abs(model.coef_[0]) > 0.01 * np.abs(model.coef_).max()
    assert kept[:2].all()
    return kept[2:].sum()


def test_default_unit_vectors_select_features_where_the_papers_do_not():
    X, y = make_hypercube(200, 20, 2, random_state=0)
    assert noise_features_kept(2 * X - 1, y, UnitVectors(), 1) <= 6
    assert noise_features_kept(2 * X - 1, y, UnitVectors(scale=1, both_signs=False), 1) >= 10


def test_very_long_unit_vectors_select_features_beside_an_intercept():
    X, y = make_and(200, random_state=0)
    assert noise_features_kept(X, y, UnitVectors(scale=1000), 0.003) <= 6
    assert noise_features_kept(X, y, UnitVectors(), 1) >= 10


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        *itertools.product(
            [RandomAveraging, MeanOfClosest, FeatureResampling, UniformNoise], ["n_samples"], [0, 2.5, 10**12]
        ),
        *itertools.product([RandomAveraging], ["weight"], [-0.1, 1.1, np.nan, "half"]),
        *itertools.product([UnitVectors], ["scale"], [0, np.inf, np.nan, "long"]),
        (MeanOfClosest, "n_candidates", 0),
        (UnitVectors, "both_signs", "no"),
    ],
)
def test_bad_parameters_are_named(kind, name, value, data):
    with pytest.raises((ValueError, TypeError), match=name):
        kind(**{name: value}).generate(*data)


@pytest.mark.parametrize("generator", [RandomAveraging(), MeanOfClosest()], ids=repr)
def test_averaging_refuses_one_class(generator):
    with pytest.raises(ValueError, match="only one class"):
        generator.generate([[0], [1]], [1, 1])


def test_wide_rows_are_refused_only_when_dense():
    X, y = sparse.eye(4, 2**20, format="csr"), [0, 0, 1, 1]
    with pytest.raises(ValueError, match=r"7\.8 GiB.*FeatureResampling"):
        UniformNoise().generate(X, y)
    with pytest.raises(ValueError, match="sparse matrix"):
        UnitVectors().generate(X[:, : 2**15].toarray(), y)
    assert FeatureResampling().generate(X, y, 0).shape == (1000, 2**20)
