"""The score, its held-out values and its threshold, against plain NumPy, real refits and simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import pdist
from scipy.stats import norm
from sklearn.feature_selection import SelectKBest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestCentroid

from benchmarks import rejection_campaign
from tests.open_set.samples import clusters
from usvm import OpenSetClassifier
from usvm._learn import rejector_fit
from usvm._learn.encoding import Encoding
from usvm._learn.held_out import KnownScores
from usvm._learn.prepare import prepare
from usvm._learn.rejector_fit import Formula, RejectorFit
from usvm._learn.task.candidates import Candidates
from usvm._learn.task.examples import Examples
from usvm._learn.task.task import Task


def by_scikit_learn(X, y, U, gamma, new, system=slice(None)):
    """The score in docs/methods/rejection.md."""
    targets = np.vstack([np.eye(y.max() + 1)[y[system]] + 0.25, np.zeros((len(U), y.max() + 1))])
    ridge = KernelRidge(alpha=0.03, kernel="rbf", gamma=gamma).fit(np.vstack([X[system], U]), targets)
    outputs = ridge.predict(new).reshape(len(new), -1)
    process = GaussianProcessRegressor(RBF((2 * gamma) ** -0.5), alpha=0.03, optimizer=None)
    deviations = [
        process.fit(X[y == best], y[y == best]).predict([row], return_std=True)[1].item()
        for row, best in zip(new, outputs.argmax(axis=1), strict=True)
    ]
    towards = rbf_kernel(new, X[system], gamma=gamma).mean(axis=1)
    from_centre = 1 - towards**2 / (rbf_kernel(X[system], gamma=gamma).mean() + 0.03)
    return (
        outputs.max(axis=1) + np.log(from_centre / np.square(deviations)) - np.maximum(1 - 1000 * towards, 0)
    )


def fitted(X, y, U):
    return OpenSetClassifier(NearestCentroid(), reject_rate=0.3).fit(X, y, X_universum=U)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize(("classes", "others"), [(1, 15), (2, 0), (3, 15)])
def test_scores_follow_the_formula(classes, others, form):
    X, y, U = clusters(classes, 8, others)
    new = 2 * np.random.default_rng(1).normal(size=(12, 5))
    model = OpenSetClassifier(NearestCentroid(), reject_rate=0.2).fit(form(X), y, X_universum=form(U))
    gamma = 1 / np.median(pdist(X, "sqeuclidean"))
    assert_allclose(model.score_samples(form(new)), by_scikit_learn(X, y, U, gamma, new), atol=1e-9)


@pytest.mark.parametrize("units", ["rows", "groups", "copies", "thinned"])
def test_held_out_scores_equal_refits(units, monkeypatch):
    X, y, U = clusters(3, 8, 12)
    X = X + np.random.default_rng(2).normal(size=X.shape)  # so that some rows lie nearer to another class
    groups = of_universum = None
    if units in ("groups", "thinned"):
        groups, of_universum = np.minimum(np.arange(24) // 2, 9), np.arange(12) + 4
    if units == "copies":
        X, y = np.vstack([X, X[:9], X[:4]]), np.concatenate([y, y[:9], y[:4]])
    if units == "thinned":
        monkeypatch.setattr(rejector_fit, "SYSTEM_ROWS", 12)
    task = Task.of(Examples.labelled("X", X, y, groups=groups), Candidates.of(U, None, of_universum))
    task = rejector_fit.thinned(prepare(task), 0)
    fit, rows = RejectorFit(task, Encoding(None, task.labelled), Formula()), task.labelled
    assert (len(rows), len(fit.scored)) == ((18, 12) if units == "thinned" else (len(y), len(y)))
    X, y, groups, system, expected = rows.X, rows.y, rows.group_names, rows.weights > 0, []
    for row in np.flatnonzero(system):
        stay = np.any(X - X[row], axis=1) if groups is None else groups != groups[row]
        rest = U if groups is None else U[of_universum != groups[row]]
        gamma = fit.rejector.outputs.kernel.gamma
        expected += [*by_scikit_learn(X[stay], y[stay], rest, gamma, X[[row]], system[stay])]
    assert_allclose(fit.held_out(rows.groups, np.zeros(3)).scores, expected, atol=1e-9)


def test_features_past_the_last_column_count_as_distance():
    X, y, U = clusters()
    extra = np.linspace(0, 5, 10)[:, None]
    narrow = fitted(X, y, U).rejector_.scores(X[:10], np.zeros(3), extra[:, 0] ** 2)
    wide = fitted(np.pad(X, [(0, 0), (0, 1)]), y, np.pad(U, [(0, 0), (0, 1)]))
    assert_allclose(narrow, wide.score_samples(np.hstack([X[:10], extra])))


@given(st.integers(0, 1000), st.floats(1e-6, 1e6), st.floats(-1e3, 1e3))
def test_scores_ignore_units_and_origin(seed, unit, origin):
    X, y, U = clusters(2, 6, 5, seed=seed)
    moved = fitted((X + origin) * unit, y, (U + origin) * unit)
    assert moved.threshold_ == pytest.approx(fitted(X, y, U).threshold_, abs=1e-6)


@pytest.mark.parametrize(("units", "size", "likeness"), [(30, 1, 0), (30, 6, 1), (30, 6, 0.5), (6, 30, 0)])
def test_the_mean_rate_and_its_interval_hold(units, size, likeness):
    random, unit = np.random.default_rng(0), np.repeat(np.arange(units), size)
    rates, inside = [], []
    for _ in range(1000):
        scores = likeness**0.5 * random.normal(size=units)[unit]
        scores += (1 - likeness) ** 0.5 * random.normal(size=len(unit))
        known = KnownScores(scores, np.ones(len(unit)), unit, unit)
        rates.append(norm.cdf(known.threshold(0.1)))
        low, high = known.interval(0.1)
        inside.append(low <= rates[-1] <= high)
    assert np.mean(rates) == pytest.approx(0.1, abs=0.012)
    assert np.mean(inside) > 0.92


def test_the_rate_holds_for_new_groups_if_groups_are_given():
    random = np.random.default_rng(0)

    def patients(count):
        patient = np.repeat(np.arange(count), 5)
        X = random.normal(size=(count, 10))[patient] + 0.2 * random.normal(size=(len(patient), 10))
        return X + 3 * (patient % 2)[:, None], patient % 2, patient

    (X, y, groups), (new, _, _) = patients(60), patients(200)
    model = OpenSetClassifier(NearestCentroid(), reject_rate=0.1)
    assert np.mean(model.fit(X, y, groups=np.arange(len(y))).predict(new) == -1) > 0.9
    rate = np.mean(model.fit(X, y, groups=groups).predict(new) == -1)
    assert model.reject_interval_[0] < rate < model.reject_interval_[1] < 0.2


def test_a_preprocessor_that_sees_labels_is_refitted_for_the_threshold():
    X, y = np.random.default_rng(0).normal(size=(1060, 400)), np.arange(1060) % 2
    model = OpenSetClassifier(NearestCentroid(), reject_rate=0.1, preprocessor=SelectKBest(k=20))
    assert np.mean(model.fit(X[:60], y[:60]).predict(X[60:]) == -1) < 0.2


def test_thinned_classes_keep_their_shares_in_the_threshold(monkeypatch):
    monkeypatch.setattr(rejector_fit, "SYSTEM_ROWS", 300)
    random = np.random.default_rng(0)
    y = (np.arange(6000) % 20 == 0).astype(int)
    X = random.normal(size=(6000, 8)) * (1 + 2 * y[:, None]) + 5 * y[:, None]  # the rare class scores lowest
    model = OpenSetClassifier(NearestCentroid(), reject_rate=0.2, random_state=0).fit(X[:3000], y[:3000])
    assert np.mean(model.predict(X[3000:]) == -1) == pytest.approx(0.2, abs=0.06)


@pytest.mark.parametrize("case", ["few rows in each class", "standardised wide rows"])
def test_the_rate_holds_where_plain_leave_one_out_strays(case):
    """Left uncorrected, the first turns away 8% and the second 71%."""
    random, rates = np.random.default_rng(0), []
    for _ in range(6):
        if case == "few rows in each class":
            y = np.arange(600) % 30
            X, preprocessor = random.normal(size=(30, 100))[y] + random.normal(size=(600, 100)), None
        else:
            y = np.arange(600) % 2
            X, preprocessor = random.standard_t(3, size=(600, 1000)), "auto"
        n = 120 if preprocessor is None else 30
        model = OpenSetClassifier(NearestCentroid(), reject_rate=0.2, preprocessor=preprocessor)
        rates.append(np.mean(model.fit(X[:n], y[:n]).predict(X[n:]) == -1))
    assert np.mean(rates) == pytest.approx(0.2, abs=0.07)


@pytest.mark.parametrize("share", [0, 0.03, 0.5])
def test_rows_that_coincide_are_not_all_turned_away(share):
    X = (np.random.default_rng(0).random((400, 1)) < share).astype(float)
    model = OpenSetClassifier(reject_rate=0.1).fit(X[:60], np.zeros(60))
    assert np.mean(model.predict(X[60:]) == -1) < 0.1
    assert model.predict([[3]]) == -1


def test_hard_problems_give_right_scores_a_warning_or_a_clear_error():
    outcomes = [rejection_campaign.outcome(seed) for seed in range(40)]
    assert "wrong" not in outcomes
    assert outcomes.count("right") > 10


def test_distant_rows_are_turned_away_even_if_the_classes_are_hard_to_tell():
    X, y = np.random.default_rng(0).normal(size=(520, 400)), np.arange(100) % 25
    small_pools = dict(enumerate(np.split(X[100:500], 10)))  # one large one would be taken for a pile
    model = OpenSetClassifier(NearestCentroid()).fit(X[:100], y, X_universum=small_pools)
    assert model.threshold_ < 0
    assert set(model.predict(np.vstack([5 * X[500:], 1e3 * X[500:]]))) == {-1}
