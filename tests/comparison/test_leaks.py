"""Rows that belong together stay together, and count as one."""

import numpy as np
import pytest
from sklearn.base import clone

from tests.solver.samples import blobs
from usvm import UniversumSVC, UniversumSVCCV, compare, diagnose

QUICK = UniversumSVCCV(search="published", Cs=[10], gammas=[0.3], ratios=[0.1], epsilons=[0.05], cv=2)


def noise(n, times):
    X = np.random.default_rng(0).normal(size=(n, 10))
    return np.tile(X, (times, 1)), np.tile(np.arange(n) % 2, times), np.tile(np.arange(n), times)


@pytest.mark.parametrize("named", [True, False])
def test_copies_make_no_interval_narrower(named):
    X, y, U = blobs(40)
    options = {"X_universum": U, "train_size": 0.25, "repeats": 1, "random_state": 0}
    once = compare(X, y, estimator=QUICK, **options)
    groups = np.repeat(np.arange(40), 12)
    same_costs = clone(QUICK).set_params(Cs=[10 / 12], ratios=[1.2])
    copied = compare(X[groups], y[groups], groups=groups if named else None, estimator=same_costs, **options)
    assert copied.interval == pytest.approx(once.interval)
    for name, interval in once.svm.metrics["intervals"].items():
        if name != "roc_auc":  # the probabilities are calibrated on more rows
            assert copied.svm.metrics["intervals"][name] == pytest.approx(interval, abs=0.01)


@pytest.mark.parametrize("design", [{}, {"train_size": 0.5, "repeats": 3}])
def test_noise_written_four_times_is_still_noise(design):
    X, y, _ = noise(50, 4)
    result = compare(X, y, estimator=QUICK, random_state=0, **design)
    assert result.svm.test_error > 0.3
    assert result.to_dict()["notes"][0].startswith("150 of the 200 labelled rows are duplicates")
    assert "guessing" in result.verdict


def test_test_rows_that_are_copies_are_left_out():
    X, y, groups = noise(50, 1)
    test = {"X_test": X[30:], "y_test": y[30:], "groups_test": groups[30:] // 5}
    result = compare(X[:40], y[:40], groups=groups[:40] // 5, estimator=QUICK, **test)
    assert result.notes[0].startswith("Left out 10 of the 20 test rows, because they are duplicates")
    assert result.predictions()["row"].tolist() == list(range(10, 20))
    assert result.notes[0] in str(result)
    test["groups_test"] = np.arange(20) + 7  # the user says that all but the first are new cases
    result = compare(X[:40], y[:40], groups=groups[:40] // 5, estimator=QUICK, **test)
    assert result.predictions()["row"].tolist() == list(range(1, 20))
    result = compare(X[:40], y[:40], estimator=QUICK, **test)  # groups of the test rows alone part nothing
    assert result.predictions()["row"].tolist() == list(range(10, 20))
    assert not compare(X[:30], y[:30], X_test=X[30:], y_test=y[30:], estimator=QUICK).notes


def test_later_rows_of_groups_whose_labels_vary_are_scored():
    X, y, _ = noise(60, 1)
    given = {"groups": np.arange(40) % 5, "estimator": QUICK}
    result = compare(X[:40], y[:40], X_test=X[35:], y_test=y[35:], groups_test=np.arange(35, 60) % 5, **given)
    assert result.predictions()["row"].tolist() == list(range(5, 25))
    assert "known groups" in " ".join(result.notes)


def test_test_rows_of_a_training_group_with_one_label_are_left_out():
    X, y = noise(60, 1)[0], np.arange(60) // 4 % 2
    given = {"groups": np.arange(40) // 4, "X_test": X[40:], "y_test": y[40:], "estimator": QUICK}
    result = compare(X[:40], y[:40], groups_test=np.arange(20) // 4 + 8, **given)
    assert result.predictions()["row"].tolist() == list(range(8, 20))
    with pytest.raises(ValueError, match=r"in their groups, so none is left.*leave out groups_test"):
        compare(X[:40], y[:40], groups_test=np.arange(20) // 4, **given)


@pytest.mark.filterwarnings("ignore:The model is no better")
def test_validation_rows_that_are_copies_are_left_out():
    X, y, _ = noise(80, 1)
    expected = UniversumSVCCV().fit(X[:40], y[:40], X_val=X[40:], y_val=y[40:])
    with pytest.warns(UserWarning, match="Left out 40 of the 80 validation rows"):
        search = UniversumSVCCV().fit(X[:40], y[:40], X_val=X, y_val=y)
    assert search.best_score_ == pytest.approx(expected.best_score_)
    assert search.best_params_ == expected.best_params_
    with pytest.raises(ValueError, match="All rows of X_val are duplicates"):
        UniversumSVCCV().fit(X, y, X_val=X, y_val=y)


@pytest.mark.parametrize("design", [{}, {"train_size": 24, "val_size": 12, "repeats": 3}])
@pytest.mark.parametrize("named", [True, False])
def test_universum_rows_leave_with_their_group(design, named):
    X, y, _ = blobs(60)
    groups, own = np.arange(60) // 4, np.arange(30) // 2
    U = np.random.default_rng(1).normal(size=(30, 3))
    wrap = (lambda rows: {"rows": rows}) if named else np.asarray
    search = clone(QUICK).set_params(epsilons=[0], universum_loss="squared")  # every row is a support vector
    given = {"X_universum": wrap(U), "groups": groups, "groups_universum": wrap(own)}
    result = compare(X, y, estimator=search, random_state=0, **given, **design)
    table = result.predictions()
    trained = (result.search.best_estimator_.support_vectors_[:, None] == U).all(axis=2).any(axis=0)
    assert not set(own[trained]) & set(groups[table.row[table.draw == 1]])
    assert trained.sum() == result.settings["n_train"] / 2 or not design
    assert trained.sum() >= 12


def test_the_diagnosis_holds_out_whole_groups():
    X, y, groups = noise(40, 5)
    svm, U = UniversumSVC(C=100).fit(X, y), X[:20] / 2
    assert diagnose(svm, X, y, U, groups=np.arange(200)).held_out_error < 0.05
    assert diagnose(svm, X, y, U).held_out_error > 0.3
    assert diagnose(svm, X, y, U, groups=groups).held_out_error > 0.3
