import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.svm import SVC

from tests.solver.samples import Recorder, blobs
from usvm import UniversumSVCCV, compare
from usvm._compare.experiment import Experiment
from usvm._learn.prepare import prepare
from usvm._learn.task.examples import Examples
from usvm._learn.task.task import Task
from usvm.datasets import load_mnist
from usvm.universum import RandomAveraging

QUICK = UniversumSVCCV(
    search="published", Cs=[1, 10], gammas=[0.3], ratios=[0.1], epsilons=[0.05], cv=2, tol=1e-8
)


def quick(**options):
    return clone(QUICK).set_params(**options)


def test_one_split_reports_what_the_models_do():
    X, y, U = blobs(300)
    test = {"X_test": X[100:250], "y_test": y[100:250]}
    result = compare(X[:100], y[:100], X_universum=U, estimator=QUICK, X_val=X[250:], y_val=y[250:], **test)
    svc = SVC(C=result.svm.params["C"], gamma=0.3, tol=1e-8).fit(X[:100], y[:100])
    assert result.svm.train_error == pytest.approx(1 - svc.score(X[:100], y[:100]))
    assert result.svm.test_error == pytest.approx(1 - svc.score(*test.values()))
    assert result.svm.n_support == len(svc.support_)
    assert result.usvm.test_error == pytest.approx(1 - result.search.score(*test.values()))
    assert result.difference == pytest.approx(result.usvm.test_error - result.svm.test_error)
    assert result.interval[0] < result.difference < result.interval[1]
    plain = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert {"train_error", "test_error", "n_support", "params"} <= set(plain["svm"]) & set(plain["usvm"])
    assert plain["usvm"]["params"]["C_universum"] == pytest.approx(0.1 * svc.C)


def test_test_rows_influence_no_choice():
    X, y, U = blobs(200)
    straight, flipped = (
        compare(X[:80], y[:80], X_universum=U, X_test=X[80:] + shift, y_test=labels, random_state=0)
        for shift, labels in ((0, y[80:]), (1, 1 - y[80:]))
    )
    assert (straight.search.decision_function(X) == flipped.search.decision_function(X)).all()


def test_unequal_costs_weigh_the_difference():
    X, y, U = blobs(300)
    result = compare(
        X, y, X_universum=U, estimator=quick(class_weight={0: 1, 1: 3}), train_size=60, random_state=0
    )
    for outcome in (result.svm, result.usvm):
        errors = outcome.class_errors
        assert outcome.weighted_error == pytest.approx((errors["0"] + 3 * errors["1"]) / 4)
    assert result.metric == "cost-weighted test error"
    assert result.difference == pytest.approx(result.usvm.weighted_error - result.svm.weighted_error)


def test_the_recorded_seed_repeats_the_run():
    X, y, _ = blobs(90, classes=3)
    options = {"estimator": quick(universum=RandomAveraging(20)), "train_size": 45, "repeats": 2}
    first = compare(X, y, **options)
    assert compare(X, y, **options, random_state=first.settings["random_state"]) == first


@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([None, 30, 0.4]), st.sampled_from([None, 12]))
def test_draws_never_share_a_row_or_a_group_between_their_parts(seed, grouped, train_size, val_size):
    random = np.random.default_rng(seed)
    y, groups = random.permutation(np.arange(120) % 3 == 0), np.arange(120) // (4 if grouped else 1)
    rows = Examples.labelled("X", np.arange(120)[:, None], y, groups=groups if grouped else None)
    prepared = prepare(Task.of(rows), finds_copies=False)
    splits = Experiment(prepared, QUICK, seed=seed, train_size=train_size, val_size=val_size).partitions()
    assert len(splits) == (10 if train_size else 5)
    for split in splits:
        parts = [set(groups[rows]) for rows in (split.train, split.val, split.test)]
        assert sum(map(len, parts)) == len(set.union(*parts)) == len(set(groups))
        assert grouped or abs(y[split.train].sum() - len(split.train) / 3) <= 1.5
    if not train_size:
        assert sorted(np.concatenate([split.test for split in splits])) == list(range(120))


def test_outer_cross_validation_hides_each_fold_from_the_generators():
    X, y, _ = blobs(50)
    recorder = Recorder()
    compare(X, y, estimator=quick(universum=recorder), random_state=0)
    assert {len(rows) for rows, _ in recorder.seen} == {20, 40}


def test_pure_noise_gives_chance_and_no_claim():
    random = np.random.default_rng(0)
    search = quick(universum=RandomAveraging(200), kernel="linear", tol=1e-3)
    results = [
        compare(random.normal(size=(60, 300)), np.arange(60) % 2, estimator=search, random_state=seed)
        for seed in range(10)
    ]
    assert np.mean([result.usvm.test_error for result in results]) == pytest.approx(0.5, abs=0.07)
    assert sum(result.helped for result in results) <= 1


def test_without_a_universum_the_plain_svm_stands_alone():
    X, y, _ = blobs(60)
    result = compare(X, y, estimator=QUICK, random_state=0)
    plain = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert plain["usvm"] == plain["svm"]
    assert (plain["helped"], plain["universums"], plain["diagnosis"]["ranking"]) == (False, {}, [])
    assert "U-SVM" not in str(result)


@pytest.mark.parametrize("positive", ["sick", "well"])
def test_f1_is_that_of_the_positive_class(positive):
    X, y, _ = blobs(120)
    y = np.where((y > 0) & (np.arange(120) % 3 > 0), "sick", "well")
    held_out = {"X_val": X[60:90], "y_val": y[60:90], "X_test": X[90:], "y_test": y[90:]}
    search = compare(X[:60], y[:60], estimator=quick(scoring="f1"), positive=positive, **held_out).search
    assert search.best_score_ == pytest.approx(
        f1_score(y[60:90], search.predict(X[60:90]), pos_label=positive)
    )


def test_each_candidate_is_reported_as_if_it_were_alone():
    X, y, U = blobs(120)
    named, options = {"near": U, "far": 3 * U + 1}, {"train_size": 40, "repeats": 3, "random_state": 0}
    result = compare(X, y, X_universum=named, estimator=QUICK, **options)
    assert sum(effect["n_chosen"] for effect in result.universums.values()) == 3
    for name, rows in named.items():
        alone, effect = compare(X, y, X_universum=rows, estimator=QUICK, **options), result.universums[name]
        assert effect["test_error"] == pytest.approx(alone.usvm.test_error)
        assert effect["interval"] == pytest.approx(alone.interval)
        assert effect["origin"] == "supplied"
        assert result.diagnosis.universums[name].promising == effect["helped"] == alone.helped


def test_the_parameters_are_those_of_one_real_pair_of_models():
    X, y, U = blobs(120)
    named = {"near": U, "far": 3 * U + 1}
    result = compare(X, y, X_universum=named, estimator=QUICK, train_size=30, repeats=7, random_state=0)
    assert (result.svm.params, result.usvm.params) == (
        result.draws[0].svm.params,
        result.draws[0].usvm.params,
    )
    assert result.usvm.params["C"] == result.search.best_estimator_.C
    assert result.universums[result.search.best_universum_]["n_chosen"] >= 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"groups": np.arange(40) // 20}, "only one is left to train on"),
        ({"positive": 7}, "positive must be one of the classes"),
        ({"groups_universum": [0] * 15}, "needs groups"),
        ({"groups_test": [0]}, "X_test, which is not given"),
        ({"X_test": np.zeros((2, 3))}, "Give both X_test and y_test"),
        ({"X_test": np.zeros((2, 3)), "y_test": ["a", "b"]}, "none of the labels"),
        ({"train_size": 40}, "too few to take 40"),
        ({"train_size": 1.5}, "train_size must be"),
        ({"repeats": 0}, "repeats must be"),
    ],
)
def test_errors_name_their_cause(arguments, message):
    X, y, U = blobs()
    with pytest.raises(ValueError, match=message):
        compare(X, y, estimator=QUICK, **{"X_universum": U} | arguments)


@pytest.mark.slow
def test_the_manuals_mnist_experiment(data_dir):
    data = load_mnist(data_dir)
    train, test = np.isin(data.y_train, (5, 8)), np.isin(data.y_test, (5, 8))
    result = compare(
        data.X_train[train] / 255,
        data.y_train[train],
        X_universum=data.X_train[data.y_train == 3][:1000] / 255,
        estimator=UniversumSVCCV(search="published"),
        X_test=data.X_test[test] / 255,
        y_test=data.y_test[test],
        train_size=1000,
        val_size=1000,
        random_state=0,
    )
    assert result.svm.test_error == pytest.approx(0.014, abs=0.003)
    assert result.usvm.test_error == pytest.approx(0.010, abs=0.003)
