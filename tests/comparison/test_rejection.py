"""The strangers of a comparison, and what is measured on them."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import normalize

from tests.open_set.samples import clusters, strangers
from usvm import OpenSetClassifier, UniversumSVCCV, compare
from usvm._compare.rejection import hold_out_strangers
from usvm._compare.report.figures import trade_offs
from usvm._learn.prepare import prepare
from usvm._learn.task.candidates import Candidates
from usvm._learn.task.examples import Examples
from usvm._learn.task.task import Task

NUMBERED = np.arange(90.0)[:, None] * [1, 2]  # a row's first value is its number
KINDS, GROUPS = np.arange(90) % 6, np.arange(90) // 5


def numbers(pools):
    return np.concatenate([pool.X[:, 0] for pool in pools]).astype(int)


def held_out(U, kinds, groups=None, strangers=None, seed=0):
    """The numbers of the rows that are trained on and of those that are tested, and the latter's kinds.

    There is a labelled row in each of the groups 0 to 11, and the last four are tested.
    """
    labelled = Examples.labelled(
        "X", -np.arange(24.0).reshape(12, 2), np.arange(12) % 2, groups=np.arange(12)
    )
    task = Task.of(labelled, Candidates.of(U, None, groups, kinds), strangers=strangers)
    task = prepare(task, tests_strangers=True).task
    draw, found = hold_out_strangers(
        task, task.part(np.arange(8), test=task.labelled.take(np.arange(8, 12))), seed
    )
    return numbers(draw.pools), numbers(found.sets), found


@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_strangers_are_never_trained_on(seed, labelled, grouped):
    def pools(values):
        return {"all": values, "some again": values[::2]}

    kinds, groups = pools(KINDS) if labelled else None, pools(GROUPS) if grouped else None
    trained, tested, found = held_out(pools(NUMBERED), kinds, groups, seed=seed)
    assert not set(trained) & set(tested)
    assert np.array_equal(found.unseen, labelled & ~np.isin(KINDS[tested], KINDS[trained]))
    assert len(set(KINDS[trained])) == 4 or not labelled
    assert found.seen.any()
    if grouped:
        assert not set(GROUPS[trained]) & {8, 9, 10, 11}
        assert GROUPS[tested].min() >= 8


def test_near_copies_of_strangers_are_not_trained_on():
    random = np.random.default_rng(0)
    U = normalize(np.tile(random.normal(size=(45, 100)), (2, 1)) + 1e-4 * random.normal(size=(90, 100)))
    task = Task.of(Examples.labelled("X", U[:4] + 9, [0, 1, 0, 1]), Candidates.of(U))
    task = prepare(task, tests_strangers=True).task
    draw, found = hold_out_strangers(task, task, 0)
    assert len(found.sets[0]) >= 20
    assert not set(draw.pools[0].numbers % 45) & set(found.sets[0].numbers % 45)


def test_strangers_of_a_test_set():
    def split(kinds, labels):
        return held_out(NUMBERED, kinds, strangers=Examples.labelled("X_test", NUMBERED[:12] + 1000, labels))

    trained, tested, found = split(None, ["new"] * 12)
    assert (len(trained), tested.min(), found.seen.any(), found.unseen.any()) == (90, 1000, False, False)
    trained, _, found = split(KINDS, [0] * 4 + [9] * 8)
    assert (len(trained), found.unseen.tolist()) == (90, [False] * 4 + [True] * 8)
    trained, _, found = split(KINDS, KINDS[:12])  # no new kind: two are withheld
    assert len(trained) == 60
    assert np.array_equal(found.seen, np.isin(KINDS[:12], KINDS[trained]))


@pytest.mark.parametrize(
    ("U", "labels", "message"),
    [
        (None, None, "there are none"),
        (NUMBERED, KINDS[:5], "5 entries for the 90"),
        (NUMBERED, {"x": KINDS}, "same keys"),
    ],
)
def test_what_cannot_be_measured_is_refused(U, labels, message):
    with pytest.raises(ValueError, match=message):
        compare(NUMBERED, KINDS, X_universum=U, y_universum=labels, reject_rate=0.1)


def test_the_measurement_is_that_of_an_open_set_classifier():
    X, y, U = clusters()
    X_test, y_test, like = clusters(seed=1)
    outside, labels = np.vstack([like, strangers(60)]), ["like"] * 40 + ["strange"] * 60
    search = UniversumSVCCV(search="published", Cs=[1], gammas=["scale"], ratios=[0.1], epsilons=[0], cv=2)
    tests = {"X_test": X_test, "y_test": y_test, "X_outside": outside, "y_outside": labels}
    options = {"estimator": search, "reject_rate": 0.1, "repeats": 2}
    comparison = compare(X, y, X_universum=U, y_universum=["like"] * 40, **tests, **options)
    result = comparison.rejection
    for rates, universum in ((result.with_universum, U), (result.without_universum, None)):
        model = OpenSetClassifier(search, reject_rate=0.1).fit(X, y, X_universum=universum)
        passed = model.predict(outside) != -1
        assert rates.kept == pytest.approx(np.mean(model.predict(X_test) != -1))
        assert rates.accuracy == pytest.approx(model.score(X_test, y_test))
        assert (rates.let_through, rates.let_through_seen, rates.let_through_unseen) == pytest.approx(
            (passed.mean(), passed[:40].mean(), passed[40:].mean())
        )
    assert json.loads(json.dumps(result.to_dict()))["n_unseen"] == 120
    assert f"{result.other_class.let_through_unseen:.1%}" in str(comparison)
    curve, point = trade_offs(comparison)[1].axes[0].lines[:2]
    assert point.get_xydata().tolist() == [
        [1 - result.with_universum.kept, result.with_universum.let_through_unseen]
    ]
    assert point.get_xydata()[0].tolist() in curve.get_xydata().tolist()


def test_a_class_of_weight_zero_is_known_but_never_named():
    X, y, U = clusters()
    search = UniversumSVCCV(class_weight={y[0]: 0}, cv=2)
    result = compare(X, y, X_universum=U, estimator=search, reject_rate=0.1, random_state=0)
    answers = result.predictions().query("source == 'X'")
    assert y[0] not in set(answers.svm_label)
    assert np.mean(answers.svm_label[answers.label == y[0]] != -1) > 0.7


def test_the_verdict_says_when_the_other_class_baseline_rejects_better():
    X, y, U = clusters(others=400)
    sentence = "as an “Other” class rejected more"
    assert sentence not in compare(X, y, X_universum=U, reject_rate=0.1, random_state=0).verdict
    # These strangers differ from the first class only in a column of little variance.
    scales = np.array([1, 1, 1, 3, 0.15])
    result = compare(
        X * scales, y, X_universum=(U + np.array([4, 0, 0, 0, 4])) * scales, reject_rate=0.1, random_state=0
    )
    assert result.rejection.other_class.let_through < result.rejection.with_universum.let_through - 0.1
    assert sentence in result.verdict
    assert sentence in result.to_html()


def test_errors_from_a_high_sensitivity_are_not_blamed_on_overlap():
    X, y, U = clusters(2, 100, 100)
    X += 2 * np.random.default_rng(0).normal(size=X.shape)
    result = compare(X, y, X_universum=U, estimator=UniversumSVCCV(sensitivity=0.99), random_state=0)
    assert result.svm.test_error > 0.2
    assert "overlap" not in str(result.diagnosis)
