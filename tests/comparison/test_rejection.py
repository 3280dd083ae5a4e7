"""The outside rows of a comparison, and what is measured on them."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.open_set.samples import clusters, strangers
from usvm import OpenSetClassifier, UniversumSVCCV
from usvm._comparison import rejection
from usvm._comparison.outside import SEEN, UNSEEN, UNTOLD, Plan
from usvm._report import rejection as report

NUMBERED = np.arange(90.0)[:, None] * [1, 2]  # a row's first value is its number
KINDS, GROUPS = np.arange(90) % 6, np.arange(90) // 5


def numbers(pools):
    return np.concatenate([pool.rows[:, 0] for pool in pools]).astype(int)


def sides(part):
    """The numbers of the rows that are trained on and of those that are tested, and the latter's statuses."""
    statuses = np.concatenate([status for _, status in part.outside])
    return numbers(part.X_universum.pools.values()), numbers(pool for pool, _ in part.outside), statuses


@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_outside_rows_are_never_trained_on(seed, labelled, grouped):
    def pools(values):
        return {"all": values, "some again": values[::2]}

    kinds, groups = pools(KINDS) if labelled else None, pools(GROUPS) if grouped else None
    plan = Plan.of(0.1, pools(NUMBERED), kinds, groups, None, None)
    trained, tested, status = sides(plan.split(seed, np.arange(8), np.arange(8, 12)))
    assert not set(trained) & set(tested)
    assert np.array_equal(status == UNSEEN, labelled & ~np.isin(KINDS[tested], KINDS[trained]))
    assert len(set(KINDS[trained])) == 4 or not labelled
    assert SEEN in status
    if grouped:
        assert not set(GROUPS[trained]) & {8, 9, 10, 11}
        assert GROUPS[tested].min() >= 8


def test_outside_rows_of_a_test_set():
    def split(kinds, labels):
        return sides(Plan.of(0.1, NUMBERED, kinds, None, NUMBERED[:12] + 1000, labels).split(0, None, None))

    trained, tested, status = split(None, ["new"] * 12)
    assert (len(trained), tested.min(), set(status)) == (90, 1000, {UNTOLD})
    trained, _, status = split(KINDS, [0] * 4 + [9] * 8)
    assert (len(trained), status.tolist()) == (90, [SEEN] * 4 + [UNSEEN] * 8)
    trained, _, status = split(KINDS, KINDS[:12])  # no new kind: two are withheld
    assert len(trained) == 60
    assert np.array_equal(status == SEEN, np.isin(KINDS[:12], KINDS[trained]))


@pytest.mark.parametrize(
    ("U", "labels", "message"),
    [
        (None, None, "there are none"),
        (NUMBERED, KINDS[:5], "5 labels for the 90"),
        (NUMBERED, {"x": KINDS}, "names"),
    ],
)
def test_what_cannot_be_measured_is_refused(U, labels, message):
    with pytest.raises(ValueError, match=message):
        Plan.of(0.1, U, labels, None, None, None)


def test_the_measurement_is_that_of_an_open_set_classifier():
    X, y, U = clusters()
    X_test, y_test, like = clusters(seed=1)
    outside, labels = np.vstack([like, strangers(60)]), ["like"] * 40 + ["strange"] * 60
    search = UniversumSVCCV(Cs=[1], gammas=["scale"], cv=2, random_state=0)
    part = Plan.of(0.1, U, ["like"] * 40, None, outside, labels).split(0, None, None)
    trial = rejection.measure(part, search.fit(X, y, X_universum=U), X, y, None, X_test, y_test)
    result = rejection.Rejection.of([trial, trial])
    for rates, universum in ((result.with_universum, U), (result.without_universum, None)):
        model = OpenSetClassifier(search, reject_rate=0.1).fit(X, y, X_universum=universum)
        passed = model.predict(outside) != -1
        assert rates.kept == pytest.approx(np.mean(model.predict(X_test) != -1))
        assert rates.accuracy == pytest.approx(model.score(X_test, y_test))
        assert (rates.let_through, rates.let_through_seen, rates.let_through_unseen) == pytest.approx(
            (passed.mean(), passed[:40].mean(), passed[40:].mean())
        )
    assert json.loads(json.dumps(result.to_dict()))["n_unseen"] == 120
    assert f"{result.other_class.let_through_unseen:.1%}" in report.as_text(result)
    curve, point = report.trade_offs(result)[1].axes[0].lines[:2]
    assert point.get_xydata().tolist() == [
        [1 - result.with_universum.kept, result.with_universum.let_through_unseen]
    ]
    assert point.get_xydata()[0].tolist() in curve.get_xydata().tolist()
