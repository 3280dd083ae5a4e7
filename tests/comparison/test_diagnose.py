import json

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tests.solver.samples import blobs
from usvm import OpenSetClassifier, UniversumSVC, UniversumSVCCV, WithUniversum, diagnose
from usvm._compare.diagnose import _verdict
from usvm.datasets import load_mnist_sample, make_hypercube
from usvm.universum import RandomAveraging, UniformNoise


def test_threes_and_sixes_rank_over_ones_and_noise_is_dismissed():
    data = load_mnist_sample()
    X, y = data.X_train[:500] / 255, data.y_train[:500]
    universums = {digit: data.X_universum[data.y_universum == digit] / 255 for digit in (1, 3, 6)}
    result = diagnose(UniversumSVCCV(cv=3).fit(X, y), X, y, universums | {"noise": UniformNoise(300)})
    assert set(result.ranking[:2]) == {"3", "6"}
    assert result.separable
    assert result.inside_margin is None or result.inside_margin < 0.06
    assert not result.universums["noise"].promising
    assert "are usvm's own" in str(result)
    assert json.loads(json.dumps(result.to_dict()))["ranking"] == result.ranking


@pytest.mark.parametrize(("C", "reason"), [(0.01, "inside the margin"), (1, "only on the training rows")])
@pytest.mark.parametrize("n", [100, pytest.param(1000, marks=pytest.mark.slow)])
def test_nothing_is_expected_on_the_hypercube(n, C, reason):
    X, y = make_hypercube(n, random_state=0)
    universums = {"averages": RandomAveraging(500), "noise": UniformNoise()}
    result = diagnose(UniversumSVC(C, kernel="linear").fit(X, y), X, y, universums)
    assert not result.promising
    assert reason in result.verdict


@pytest.mark.parametrize("gain", [-0.004, 0.0, 0.004, 0.009])
def test_a_tiny_change_is_not_rounded_to_a_whole_percentage(gain):
    assert _verdict(gain).sentence.endswith("changed the cross-validated log loss by less than 1%.")


@pytest.mark.parametrize("loss", ["hinge", "squared"])
def test_the_margin_is_mentioned_only_for_the_hinge_loss(loss):
    X, y = make_hypercube(40, n_features=5, n_informative=2, random_state=0)
    result = diagnose(UniversumSVC(loss=loss).fit(X, y), X, y, RandomAveraging(20))
    assert ("margin" in str(result)) == ("margin" in result.thresholds) == (loss == "hinge")


def test_the_numbers_are_those_of_the_decision_values():
    X, y, U = blobs(60)
    svm = make_pipeline(StandardScaler(), SVC()).fit(X, y)
    result, f = diagnose(svm, X, y, {"u": U}), svm.decision_function(U)
    found = result.universums["u"]
    assert result.inside_margin == np.mean(np.abs(svm.decision_function(X)) < 0.99)
    assert (found.n_rows, found.mean, found.std) == pytest.approx((len(U), f.mean(), f.std()))
    assert found.asymmetry == pytest.approx(abs(f.mean()) / f.std())


def test_errors_name_their_cause():
    X, y, U = blobs()
    with pytest.raises(ValueError, match="trained with a Universum"):
        diagnose(UniversumSVC().fit(X, y, X_universum=U), X, y, U)
    with pytest.raises(ValueError, match="no rows"):
        diagnose(UniversumSVC().fit(X, y), X, y, U[:0])


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: make_pipeline(StandardScaler(), model)])
def test_a_u_svm_is_refused_inside_any_wrapper(wrap):
    X, y, U = blobs()
    model = WithUniversum(wrap(UniversumSVC()), U).fit(X, y)
    for wrapped in model, make_pipeline(model):
        with pytest.raises(ValueError, match="trained with a Universum"):
            diagnose(wrapped, X, y, U)


def test_a_wrapped_search_is_read_through_its_plain_svm():
    X, y, U = blobs()
    search = UniversumSVCCV(search="published", Cs=[1], gammas=[0.3], ratios=[1], epsilons=[0], cv=2)
    wrapped = WithUniversum(make_pipeline(StandardScaler(), search), U).fit(X, y)
    plain = make_pipeline(StandardScaler(), SVC(gamma=0.3)).fit(X, y)
    found = diagnose(wrapped, X, y, {"u": U}).universums["u"]
    assert found.mean == pytest.approx(plain.decision_function(U).mean(), abs=1e-2)


def test_the_trial_tells_a_universum_that_shares_the_noise_from_an_empty_one():
    random, y = np.random.default_rng(0), np.resize([-1, 1], 160)
    directions = random.normal(size=(40, 150))

    def noise(n):
        return random.normal(size=(n, 150)) + random.normal(size=(n, 40)) @ directions

    X = noise(160) + 0.3 * y[:, None]
    svm = UniversumSVC(C=0.01, kernel="linear", loss="squared").fit(X[:40], y[:40])
    result = diagnose(svm, X[:40], y[:40], {"nothing": np.zeros((5, 150)), "noise": noise(200)})
    assert (result.ranking[0], result.promising, result.inside_margin) == ("noise", True, None)
    assert result.universums["noise"].verdict.startswith("Likely to help")
    assert not result.universums["nothing"].promising


def test_with_no_trial_the_verdict_is_unclear():
    X, y, U = blobs()
    svm = SVC(kernel="precomputed").fit(X @ X.T, y)
    assert diagnose(svm, X @ X.T, y, U @ X.T).verdict.startswith("Unclear")


def test_the_svm_is_found_behind_an_empty_step_and_inside_a_model_that_rejects():
    X, y, U = blobs(30, 10)
    expected = diagnose(UniversumSVC().fit(X, y), X, y, U).to_dict()
    for model in make_pipeline("passthrough", UniversumSVC()), OpenSetClassifier(UniversumSVC()):
        assert diagnose(model.fit(X, y), X, y, U).to_dict() == expected
    with pytest.raises(ValueError, match="trained with a Universum"):
        diagnose(OpenSetClassifier(UniversumSVC()).fit(X, y, X_universum=U), X, y, U)


def test_other_labels_and_groups_that_nothing_can_match_are_refused():
    X, y, U = blobs(30, 10)
    svm = UniversumSVC().fit(X, y)
    with pytest.raises(ValueError, match="training labels"):
        diagnose(svm, X, y + 5, U)
    with pytest.raises(ValueError, match="needs groups"):
        diagnose(svm, X, y, U, groups_universum=np.arange(10))
