"""Held-out decisions are those of real refits, and nothing that is held out is trained on."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.metrics import f1_score, log_loss, make_scorer
from sklearn.model_selection import (
    GroupKFold,
    LeaveOneOut,
    ShuffleSplit,
    StratifiedShuffleSplit,
    cross_val_score,
    cross_validate,
)

from tests.solver.samples import blobs
from usvm import UniversumSVC, UniversumSVCCV, WithUniversum, compare
from usvm._learn.prepare import prepare
from usvm._learn.task.candidates import Candidates
from usvm._learn.task.examples import Examples
from usvm._learn.task.task import Task
from usvm._learn.train import train as train_task

ONE = {"Cs": [3], "gammas": [0.3], "ratios": [0.5], "tol": 1e-9}


@settings(max_examples=20)
@given(
    st.integers(0, 999),
    st.sampled_from([GroupKFold(3), LeaveOneOut(), ShuffleSplit(2, random_state=0)]),
    st.sampled_from(["hinge", "squared"]),
    st.integers(2, 3),
    st.booleans(),
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_decisions_equal_refits_without_the_groups_universum_rows(seed, cv, loss, classes, intercept):
    X, y, U = blobs(24, 12, classes=classes, seed=seed)
    groups, own = np.arange(24) // (4 if isinstance(cv, GroupKFold) else 1), np.arange(12) // 2 + 2
    weights, options = 1 + np.arange(24) % 3, {"fit_intercept": intercept, "tol": 1e-9}
    search = UniversumSVCCV(cv=cv, loss=loss, universum_loss="squared", **ONE | options)
    task = Task.of(Examples.labelled("X", X, y, weights, groups), Candidates.of(U, None, own))
    trial = train_task(prepare(task), search).search.best_with("supplied rows")
    model = UniversumSVC(**trial.choice.params(), **options)
    decisions, levels = [], []
    for train, held in cv.split(X, y, groups):
        model.fit(X[train], y[train], weights[train], X_universum=U[~np.isin(own, groups[held])])
        decisions.append(model.decision_function(X[held]))
        levels += [np.average(model.decision_function(X[train]), 0, weights[train])] * len(held)
    expected = np.concatenate(decisions)
    if trial.rows.lacks_classes:
        expected += np.mean(levels, axis=0) - levels
    assert_allclose(trial.held_out.values, expected, atol=1e-6)


@settings(max_examples=12)
@given(
    st.integers(0, 999),
    st.sampled_from(["linear", "poly", "rbf"]),
    st.sampled_from([("squared", 2), ("squared", 3), ("logistic", 3)]),
    st.sampled_from([np.asarray, sp.csr_matrix]),
)
def test_folds_of_wide_rows_equal_refits(seed, kernel, loss_and_classes, form):
    """Such folds share one matrix of dot products."""
    (loss, classes), cv = loss_and_classes, StratifiedShuffleSplit(2, test_size=9, random_state=0)
    X, y, U = blobs(36, 12, width=120, classes=classes, seed=seed)
    X, U = form(X + 3), form(U + 3)
    grids = ONE | {"gammas": None if kernel == "linear" else [0.004]}
    search = UniversumSVCCV(cv=cv, kernel=kernel, loss=loss, universum_loss="squared", **grids)
    task = Task.of(Examples.labelled("X", X, y), Candidates.of(U, None, None))
    trials = train_task(prepare(task), search).search.trials.done
    for choice, trial in trials.items():
        model = UniversumSVC(**choice.params(), tol=1e-9)
        refits = [
            model.fit(X[train], y[train], X_universum=U if choice.universum else None).decision_function(
                X[held]
            )
            for train, held in cv.split(X, y)
        ]
        assert_allclose(trial.held_out.values, np.concatenate(refits), atol=1e-4)


def test_a_scorer_gets_a_real_model():
    X, y, _ = blobs(80)

    def mirrored(model, X, y):
        return np.mean(model.predict(-X) == y)

    search = UniversumSVCCV(scoring=mirrored, **ONE).fit(X, y)
    expected = cross_val_score(UniversumSVC(**search.best_params_), X, y, scoring=mirrored)
    assert search.best_score_ == pytest.approx(expected.mean())
    assert search.best_score_ < 0.5


@pytest.mark.parametrize("loss", ["hinge", "squared"])
def test_leaving_out_one_row_of_noise_gives_an_auc_near_a_half(loss):
    searches = [
        UniversumSVCCV(
            cv=LeaveOneOut(), scoring="roc_auc", Cs=[0.01], gammas=[2.5e-4], loss=loss, tol=1e-8
        ).fit(X, np.arange(40) % 2)
        for X in np.random.default_rng(0).normal(size=(6, 40, 2000))
    ]
    assert np.mean([search.best_score_ for search in searches]) == pytest.approx(0.5, abs=0.12)
    assert "split39_test_score" in searches[0].cv_results_


def test_leaving_out_one_row_still_sees_a_signal():
    X, y, _ = blobs(40, apart=4)
    assert UniversumSVCCV(cv=LeaveOneOut(), scoring="roc_auc").fit(X, y).best_score_ > 0.95


def test_f1_takes_the_second_of_two_words():
    X, y, _ = blobs(60)
    words = np.array(["sick", "well"])[y]
    search = UniversumSVCCV(scoring="f1", **ONE).fit(X, words)
    scorer = make_scorer(f1_score, pos_label="well")
    assert search.best_score_ == pytest.approx(
        cross_val_score(UniversumSVC(**search.best_params_), X, words, scoring=scorer).mean()
    )


def test_copies_of_noise_are_not_learnt():
    X = np.tile(np.random.default_rng(0).normal(size=(50, 4)), (4, 1))
    search = UniversumSVCCV().fit(X, np.arange(200) % 2)
    assert search.cv_results_["mean_test_error"][search.best_index_] > 0.3


@pytest.mark.parametrize("asked_by", ["wrapper", "search"])
def test_the_wrapper_routes_groups(asked_by):
    X, y, U = blobs(60)
    with config_context(enable_metadata_routing=True):
        model = WithUniversum(UniversumSVCCV(cv=GroupKFold(2), **ONE), U)
        (model if asked_by == "wrapper" else model.estimator).set_fit_request(groups=True)
        results = cross_validate(
            model, X, y, cv=2, params={"groups": np.arange(60) // 6}, error_score="raise"
        )
    assert results["test_score"].min() > 0.6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"groups_universum": np.arange(15)}, "needs groups"),
        ({"groups": np.arange(40), "groups_universum": [1, 2]}, "2 entries for the 15 rows"),
        ({"groups": np.arange(40), "groups_universum": {"a": [1]}}, "must be a dict if"),
        ({"groups": np.arange(40), "groups_universum": ["1"] * 15}, "cannot be matched"),
    ],
)
def test_wrong_groups_are_refused(arguments, message):
    X, y, U = blobs()
    with pytest.raises(ValueError, match=message):
        UniversumSVCCV(**ONE).fit(X, y, X_universum=U, **arguments)


def test_the_reported_error_is_not_the_tilt_of_folds_that_hold_one_class():
    patients = np.arange(36) // 6
    y = patients % 2
    X = np.random.default_rng(0).normal(size=(36, 4)) + 3 * y[:, None]
    flat = {"Cs": [0.1], "gammas": [1e-4], "loss": "squared"}
    search = UniversumSVCCV(**flat).fit(X, y, groups=patients)
    assert search.score(X, y) == 1
    assert search.cv_results_["mean_test_error"][0] < 0.1
    results = UniversumSVCCV(scoring="accuracy", cv=LeaveOneOut(), **flat).fit(X, y).cv_results_
    assert results["mean_test_error"] == pytest.approx(1 - results["mean_test_score"])


def test_log_loss_on_a_validation_set_that_lacks_a_class():
    X, y, _ = blobs(30, 1, classes=3)
    seen = y != y[0]
    new = X[seen] + 0.1
    search = UniversumSVCCV(scoring="neg_log_loss", search="grid", **ONE).fit(X, y, X_val=new, y_val=y[seen])
    expected = log_loss(y[seen], search.predict_proba(new), labels=search.classes_)
    assert search.best_score_ == pytest.approx(-expected)


def test_brier_score_of_text_labels():
    X, y, _ = blobs(30, 1)
    y = np.where(y == y[0], "sick", "well")
    search = UniversumSVCCV(scoring="neg_brier_score", search="grid", **ONE).fit(X, y, X_val=X + 0.1, y_val=y)
    errors = search.predict_proba(X + 0.1)[:, 1] - (y == "well")
    assert search.best_score_ == pytest.approx(-np.mean(errors**2))


@pytest.mark.parametrize(
    ("scoring", "message"),
    [
        ("f1", "use 'f1_macro'"),
        ("roc_auc", "use 'roc_auc_ovr'"),
        (lambda y, answers: 1.0, "make_scorer"),
        (lambda model, X, y: 1.0, r"scoring\(model, X, y, sample_weight\)"),
    ],
)
def test_a_scorer_that_cannot_apply_says_what_would(scoring, message):
    X, y, _ = blobs(30, 1, classes=3)
    with pytest.raises(ValueError, match=message):
        UniversumSVCCV(scoring=scoring, **ONE).fit(X, y, 1 + np.arange(30) % 4)


@pytest.mark.parametrize("fit", [UniversumSVCCV().fit, compare])
def test_a_missing_group_is_named_as_the_cause(fit):
    X, y, _ = blobs(31, 1)
    with pytest.raises(ValueError, match="groups has missing values"):
        fit(X, y, groups=[None, *"abc" * 10])


def test_groups_that_are_the_classes_are_refused():
    X, y, _ = blobs()
    with pytest.raises(ValueError, match="only one class"):
        UniversumSVCCV().fit(X, y, groups=y)


def test_a_nearly_flat_model_is_not_chosen():
    """Chosen on balanced splits, it would always name the larger class once it is trained on all rows."""
    errors = []
    for seed in range(40):
        X, y, _ = blobs(327, width=4, seed=seed, apart=2)
        search = UniversumSVCCV(cv=StratifiedShuffleSplit(5, test_size=7, random_state=seed))
        errors.append(1 - search.fit(X[:27], y[:27]).score(X[27:], y[27:]))
    assert max(errors) < 0.3
