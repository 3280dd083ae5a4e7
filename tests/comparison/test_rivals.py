"""Other classifiers beside the SVM."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.solver.samples import blobs
from usvm import UniversumSVCCV, compare


def halves(X, y):
    return {"X": X[::2], "y": y[::2], "X_test": X[1::2], "y_test": y[1::2]}


def test_logistic_regression_is_scikit_learns_on_the_same_rows():
    X, y, _ = blobs(300, classes=3)
    rows = halves(X * [1, 100, 0.01], np.array(["c", "a", "b"])[y])
    costs = {"c": 3}
    result = compare(**rows, estimator=UniversumSVCCV(class_weight=costs), rivals=True, random_state=0)
    own = make_pipeline(StandardScaler(), LogisticRegression(C=0.6, class_weight=costs)).fit(
        rows["X"], rows["y"]
    )
    wrong = own.predict(rows["X_test"]) != rows["y_test"]
    rival = result.to_dict()["rivals"]["logistic_regression"]
    assert rival["test_error"] == pytest.approx(wrong.mean())
    weighted = np.average(wrong, weights=np.where(rows["y_test"] == "c", 3, 1))
    assert rival["difference"] == pytest.approx(weighted - result.svm.weighted_error)
    assert rival["interval"][0] < rival["difference"] < rival["interval"][1]


def test_the_answer_names_a_rival_that_is_clearly_better():
    X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    y, linear = X[:, 0] * X[:, 1] > 0, UniversumSVCCV(kernel="linear")
    result = compare(X, y, estimator=linear, rivals=True, random_state=0)
    assert result.rivals["random_forest"]["test_error"] < 0.1
    for text in result.verdict, str(result), result.to_html():
        assert "But a random forest did clearly better" in text


def test_rivals_of_ones_own_get_the_preprocessed_rows():
    X, y, _ = blobs(202, classes=3)
    rows = halves(X * [1000, 1, 1], y)
    rivals = {"near": KNeighborsClassifier(), "largest": DummyClassifier()}
    result = compare(**rows, estimator=UniversumSVCCV(preprocessor=StandardScaler()), rivals=rivals)
    near = make_pipeline(StandardScaler(), KNeighborsClassifier()).fit(rows["X"], rows["y"])
    assert result.rivals["near"]["test_error"] == pytest.approx(
        1 - near.score(rows["X_test"], rows["y_test"])
    )
    assert result.rivals["largest"]["interval"][0] > 0
    assert "did clearly better" not in result.verdict
    assert not hasattr(rivals["near"], "classes_")


def test_empty_sparse_columns_change_nothing():
    X, y, _ = blobs(90, classes=3)
    narrow = sparse.csr_matrix(X)
    wide = sparse.csr_matrix((narrow.data, narrow.indices * 2**22, narrow.indptr), (90, 2**24))
    found = [
        compare(**halves(rows, y), estimator=UniversumSVCCV(), rivals=True, random_state=0).rivals
        for rows in (narrow, wide)
    ]
    for name, rival in found[0].items():
        assert rival["test_error"] == found[1][name]["test_error"] < 0.5


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_large_values_blind_no_rival(form):
    X = np.random.default_rng(0).normal(size=(200, 3))
    y, X[:, 2] = X[:, 0] > 0, 1.7e9 + 1e6 * X[:, 2]

    def errors():
        found = compare(**halves(form(X), y), estimator=UniversumSVCCV(), rivals=True, random_state=0)
        return [rival["test_error"] for rival in found.rivals.values()]

    assert max(errors()) < 0.1
    X[0, 0] = 1e9
    assert errors()[1] < 0.1


@pytest.mark.parametrize(
    "rivals", ["forest", [DummyClassifier()], {"a": "b"}, {"a": DummyClassifier}, {"a": Ridge()}]
)
def test_what_is_no_rival_is_refused(rivals):
    with pytest.raises(ValueError, match="rivals must be True, False or a dict"):
        compare(*blobs()[:2], rivals=rivals)
