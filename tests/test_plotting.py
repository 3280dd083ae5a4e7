import io
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.patches import StepPatch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import SVC

from usvm import ProjectionDisplay


@pytest.fixture
def ax():
    return Figure().subplots()


def steps(ax):
    return {patch.get_label(): patch for patch in ax.patches if isinstance(patch, StepPatch)}


def shares(ax, name):
    """The filled bins of a histogram, as {centre: height}."""
    heights, edges, _ = steps(ax)[name].get_data()
    return {round(c, 9): h for c, h in zip((edges[1:] + edges[:-1]) / 2, heights, strict=True) if h}


def test_each_set_is_scaled_by_its_own_count(ax):
    values, y = [-1, -1, -1, 0, 1, 1], list("aaaabb")
    display = ProjectionDisplay.from_predictions(values, y, universum_values=[0, 0, 0, 0, 1], ax=ax)
    assert shares(ax, "a") == {-1: 0.75, 0: 0.25}
    assert shares(ax, "b") == {1: 1}
    assert shares(ax, "Universum") == {0: 0.8, 1: 0.2}
    assert [line.get_xdata()[0] for line in ax.lines] == [-1, 0, 1]
    assert (display.ax_, display.figure_) == (ax, ax.figure)


@settings(max_examples=15)
@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=5), st.integers(7, 100))
def test_piles_stay_whole_on_the_margins_whatever_the_outliers(others, bins):
    ax, y = Figure().subplots(), np.repeat([-1, 1], 10)
    values = y * (1 + np.resize([1e-3, -1e-3, 0], 20))
    ProjectionDisplay.from_predictions(
        [*values, *others], [*y, *[1] * len(others)], universum_values=others, ax=ax, bins=bins
    )
    assert shares(ax, "-1") == {-1: 1}
    assert sum(shares(ax, "Universum").values()) == pytest.approx(1)
    assert np.abs(ax.get_xlim()).max() < 4


def test_values_beyond_xlim_are_counted_and_noted(ax):
    ProjectionDisplay.from_predictions([-500, -1, 1], [0, 0, 1], ax=ax, xlim=(-2, 2))
    assert shares(ax, "0") == {-2: 0.5, -1: 0.5}
    assert [text.get_text() for text in ax.texts] == ["end bin includes values out to −500"]


def test_wide_values_get_wide_bins(ax):
    ProjectionDisplay.from_predictions([-1e6, -5e5, 5e5, 1e6], [0, 0, 1, 1], ax=ax)
    assert shares(ax, "1") == {5e5: 0.5, 1e6: 0.5}


@pytest.mark.parametrize(
    "wrap", [np.asarray, sparse.csr_matrix, lambda U: (U,), lambda U: {"Universum": (U,)}]
)
def test_from_a_pipeline(ax, wrap):
    # Scaled, the rows are ±1, so f(x) = x / 4.
    X, y = sparse.csr_matrix([[-4.0], [4.0]]), ["no", "yes"]
    model = make_pipeline(MaxAbsScaler(), SVC(kernel="linear", C=100)).fit(X, y)
    display = ProjectionDisplay.from_estimator(model, X, y, X_universum=wrap(np.array([[0.0], [2.0]])), ax=ax)
    assert_allclose(display.decision_values, [-1, 1])
    assert_allclose(display.universum_values["Universum"], [0, 0.5], atol=1e-9)


def test_empty_sets_are_left_out(ax):
    model = SVC().fit([[0], [1]], [0, 1])
    ProjectionDisplay.from_estimator(model, [[1]], [1], X_universum=np.empty((0, 1)), ax=ax)
    assert list(steps(ax)) == ["1"]


def test_many_classes_get_a_panel_each():
    axes = Figure().subplots(1, 3)
    display = ProjectionDisplay.from_predictions(
        2 * np.eye(3) - 1, list("cab"), universum_values=[[-1, 0, 1]], classes=list("cab"), ax=axes
    )
    assert_array_equal(display.ax_, axes)
    for panel, name, centre in zip(axes, "cab", [-1, 0, 1], strict=True):
        assert [shares(panel, key) for key in (name, "the rest", "Universum")] == [
            {1: 1},
            {-1: 1},
            {centre: 1},
        ]


@pytest.mark.parametrize(("n_classes", "n_panels"), [(2, 1), (5, 5)])
def test_without_ax_a_figure_is_opened(n_classes, n_panels):
    X, y = make_blobs(40, centers=n_classes, random_state=0)
    figure = ProjectionDisplay.from_estimator(SVC().fit(X, y), X, y).figure_
    assert plt.gcf() is figure
    plt.close(figure)
    assert len(figure.axes) == n_panels


def test_names_are_text_and_pyplot_is_not_needed(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    names, axes = [r"$\oops$", "_hidden", "plain"], Figure().subplots(3)
    ProjectionDisplay.from_predictions(np.eye(3), names, universum_values={r"_$\bad$": np.eye(3)}, ax=axes)
    axes[0].figure.savefig(io.BytesIO(), format="svg")
    legend = [text.get_text() for text in axes[1].get_legend().get_texts()]
    assert legend == ["the rest (n = 2)", "_hidden (n = 1)", r"_$\bad$ (n = 3)"]


def test_sets_differ_without_colour(ax):
    ProjectionDisplay.from_predictions([-1, 1], [0, 1], universum_values={k: [0] for k in "abcdef"}, ax=ax)
    assert len({(p.get_fill(), p.get_hatch(), p.get_linestyle()) for p in steps(ax).values()}) == 8


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"decision_values": [0, np.nan]}, "NaN"),
        ({"decision_values": [0, 1, 2]}, "3 decision values for 2 labels"),
        ({"universum_values": np.eye(2)}, r"Universum: .*shape \(n,\)"),
        ({"y": [1, 1]}, "pass classes"),
        ({"classes": [1, 2]}, "label 0"),
        ({"decision_values": np.eye(3), "y": [0, 1, 2]}, "need 3 axes"),
        ({"bins": 0}, "bins"),
        ({"xlim": (1, -1)}, "xlim"),
    ],
)
def test_bad_input_is_explained(ax, change, message):
    with pytest.raises(ValueError, match=message):
        ProjectionDisplay.from_predictions(**{"decision_values": [-1, 1], "y": [0, 1], "ax": ax, **change})


def test_unusable_models_are_refused():
    X, y = make_blobs(30, random_state=0)
    with pytest.raises(NotFittedError):
        ProjectionDisplay.from_estimator(SVC(), X, y)
    with pytest.raises(ValueError, match="ovr"):
        ProjectionDisplay.from_estimator(make_pipeline(SVC(decision_function_shape="ovo")).fit(X, y), X, y)


@pytest.mark.filterwarnings("error::UserWarning")
def test_long_names_wrap_and_other_scripts_find_a_font():
    ax = Figure(figsize=(4.4, 3.4), layout="constrained").subplots()
    # Matplotlib's default font lacks this kana, and another that it ships has it.
    ProjectionDisplay.from_predictions([-1, 1], ["x" * 200, "の"], ax=ax)
    ax.figure.savefig(io.BytesIO(), format="png")
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert names == [f"{'x' * 28}\n{'x' * 28}… (n = 1)", "の (n = 1)"]


@pytest.mark.parametrize(("n_classes", "lines"), [(2, [-1, 0, 1]), (5, [-0.25, 1])])
def test_a_least_squares_model_has_targets_in_place_of_margins(n_classes, lines):
    axes = Figure().subplots(1 if n_classes == 2 else n_classes, squeeze=False).ravel()
    values = [-1, 1] if n_classes == 2 else np.eye(n_classes)
    ProjectionDisplay.from_predictions(values, range(n_classes), loss="squared", ax=axes)
    assert [line.get_xdata()[0] for line in axes[0].lines] == lines
    assert "targets" in axes[0].get_xlabel()
