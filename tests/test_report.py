import base64
import re
import subprocess
import sys
from copy import copy
from dataclasses import replace
from html.parser import HTMLParser
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.patches import StepPatch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs

from usvm import UniversumSVC, UniversumSVCCV, compare
from usvm._comparison.result import Draw, Outcome
from usvm._report import figures, landscape, page, table, wording

HOSTILE = ["<script>$x^$</script>", "_五\x1b[2J" + "W" * 200]
POOL = '"><b>宇宙 $\\frac$'


def run(labels=("a", "b"), pool="rows", **options):
    X, y = make_blobs(90, n_features=3, centers=len(labels), cluster_std=4, random_state=0)
    grids = {"Cs": [0.1, 1], "gammas": ["scale", 0.1], "ratios": [0.1, 1], "epsilons": [0, 0.1]}
    estimator = UniversumSVCCV(**{"search": "published", **grids, **options})
    U = {pool: (X[:20] + X[20:40]) / 2}
    sizes = {"train_size": 30, "val_size": 30, "repeats": 2, "random_state": 5}
    return compare(X, np.array(labels)[y], X_universum=U, estimator=estimator, **sizes)


@pytest.fixture(scope="module")
def result():
    return run()


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)
        self.images = [attributes for tag, attributes in self.tags if tag == "img"]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def with_choices(result, *names, **changes):
    plain = {
        "kernel": "rbf",
        "C": 10.0,
        "gamma": 2**-6,
        "C_universum": 0.0,
        "epsilon": None,
        "universum": None,
    }
    svm = Outcome(0.0, 0.02, 0.03, {"a": 0.01, "五": 0.035}, 1200.4, 0, plain)
    outcomes = [
        replace(svm, test_error=0.0125, n_universum_support=40, params=plain | chosen)
        for chosen in ({"C_universum": 3.0, "epsilon": 0.05, "universum": n} if n else {} for n in names)
    ]
    draws = [Draw(svm, one) for one in outcomes]
    return replace(result, svm=svm, usvm=outcomes[0], draws=draws, **changes)


def test_rows(result):
    assert table.rows(with_choices(result, "rows", None, "rows", metric="cost-weighted test error")) == [
        ("Training error", "0.00%", "0.00%"),
        ("Test error", "2.00%", "1.25%"),
        ("Cost-weighted test error", "3.00%", "3.00%"),
        ("Test error in class a", "1.00%", "1.00%"),
        ("Test error in class 五", "3.50%", "3.50%"),
        ("Support vectors, labelled", "1,200", "1,200"),
        ("Support vectors, Universum", "–", "40"),
        ("Kernel", "rbf", "rbf"),
        ("C", "10", "10"),
        ("γ", "0.01562", "0.01562"),
        ("C*", "–", "3"),
        ("ε", "–", "0.05"),
        ("Universum", "–", "rows"),
        ("Chosen in", "–", "2 of 3 draws"),
    ]


def test_text_is_aligned_and_cannot_steer_a_terminal(result):
    lines = table.as_text(with_choices(result, "\x1b[2J" + "x" * 40)).splitlines()
    assert lines[:2] == [result._headline, with_choices(result, "rows")._evidence]
    assert "Test error in class a        1.00%     1.00%" in lines
    assert "Test error in class 五       3.50%     3.50%" in lines
    assert lines[-2:] == [f"{'Universum':29}{'–':10}\ufffd[2J{'x' * 28}", " " * 39 + "x" * 12]


def test_the_table_needs_neither_matplotlib_nor_jinja():
    code = "import sys, usvm._report.table; sys.exit(bool({'matplotlib', 'jinja2'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["rows"], "“rows” (your rows)"),
        (["rows + RandomAveraging"], "“rows + RandomAveraging” (your rows and generated ones)"),
        (["Noise", None, "Noise"], "“Noise” (generated rows, not yours) in 2 of 3 draws; no Universum in 1"),
    ],
)
def test_the_choice_says_whose_rows_they_are(result, names, expected):
    assert wording.choice(with_choices(result, *names)) == f"The search chose {expected}."


@pytest.mark.parametrize(
    ("promising", "interval", "expected"),
    [
        (True, (-2, -1), "a gain, and the test found one"),
        (True, (-2, 1), "a gain, which the test neither confirms nor rules out"),
        (True, (1, 2), "a gain, but the test found none"),
        (False, (-2, -1), "no gain, yet the test found one"),
        (False, (-2, 1), "no gain, and the test showed no clear one"),
    ],
)
def test_the_forecast_is_held_against_the_test(result, promising, interval, expected):
    universums = {"rows": replace(result.diagnosis.universums["rows"], promising=promising)}
    diagnosis = replace(result.diagnosis, universums=universums)
    changed = replace(result, diagnosis=diagnosis, interval=interval, difference=np.mean(interval))
    assert wording.forecast(changed).startswith(f"It expected {expected}.")


def test_the_python_call_repeats_the_run(result):
    X, y = make_blobs(90, n_features=3, centers=2, cluster_std=4, random_state=0)
    data = {"X": X, "y": np.array(["a", "b"])[y], "X_universum": {"rows": (X[:20] + X[20:40]) / 2}}
    assert eval(wording.python_call(result), globals(), data).draws == result.draws


def test_histograms_share_their_bins_and_scale(result):
    before = plt.get_fignums()
    left, right = figures.histograms(result).axes
    assert plt.get_fignums() == before
    assert (left.get_title(), right.get_title(), left.get_ylim()) == ("SVM", "U-SVM", right.get_ylim())
    edges = next(patch for patch in left.patches if isinstance(patch, StepPatch)).get_data().edges
    for ax, (_, universum) in [(left, result._projections.svm), (right, result._projections.usvm)]:
        drawn = [patch.get_data() for patch in ax.patches if isinstance(patch, StepPatch)][-1]
        assert_array_equal(drawn.edges, edges)
        assert_allclose(drawn.values, np.histogram(universum, edges)[0] / 20)


def test_many_classes_get_a_row_each():
    figure = figures.histograms(run(list("abc"), kernel="linear"), pyplot=True)
    assert figure.number in plt.get_fignums()
    plt.close(figure)
    titles = [f"{model}: {label} against the rest" for label in "abc" for model in ("SVM", "U-SVM")]
    assert [ax.get_title() for ax in figure.axes] == titles


def test_slices_of_a_ragged_search_with_three_steps():
    trials = [  # step, Universum, C, gamma, ratio, epsilon, score
        (1, "", 1.0, "scale", 0.0, None, 0.90),
        (1, "", 10.0, 0.5, 0.0, None, 0.80),
        (1, "", 1.0, 0.5, 0.0, None, 0.91),
        (2, "u", 1.0, "scale", 1.0, 0.0, 0.92),
        (2, "u", 1.0, "scale", 0.1, 0.0, 0.93),
        (3, "u", 10.0, 0.5, 0.1, 0.0, 0.95),
    ]
    step, universum, _, _, ratio, _, score = map(np.array, zip(*trials, strict=True))
    params = [{"C": one[2], "gamma": one[3]} | ({"epsilon": one[5]} if one[1] else {}) for one in trials]
    results = {"step": step, "universum": universum, "ratio": ratio, "params": params}
    results |= {"mean_test_score": score, "rank_test_score": np.array([5, 6, 4, 3, 2, 1])}
    search = SimpleNamespace(cv_results_=results, svm_=UniversumSVC(C=1.0), best_index_=5, scoring=None)
    first, second, third = landscape.slices(search)
    assert (first.axes, first.chosen) == ({"C": ["1", "10"], "γ": ["0.5", "scale"]}, (1, 0))
    assert_allclose(first.values, [[9, 20], [10, np.nan]])
    assert (second.axes, second.chosen) == ({"C*/C": ["0.1", "1"]}, None)
    assert second.others == "ε = 0, C = 1, γ = scale"
    assert_allclose(second.values, [[7, 8]])
    assert (third.chosen, third.others) == ((0, 1), "best of 2 values of C*/C, ε = 0")
    assert_allclose(third.values, [[np.nan, 5], [7, np.nan]])
    texts = {text.get_text(): text.get_fontweight() for text in figures.heat_map(third).axes[0].texts}
    assert texts == {"5.00": "bold", "7.00": "normal"}


@pytest.mark.parametrize(
    ("options", "axes"),
    [
        ({"kernel": "linear"}, ["C"]),
        ({"kernel": "poly", "degrees": [2, 3]}, ["C", "Degree"]),
        ({"search": "grid", "scoring": "roc_auc"}, ["C", "γ"]),
        ({"Cs": [1], "gammas": [0.1], "ratios": [1], "epsilons": [0]}, ["C"]),
    ],
)
def test_the_marked_cell_holds_the_best_score(options, axes):
    search = run(**options).search
    first, second = landscape.slices(search)
    assert list(first.axes) == axes
    expected = search.best_score_ if search.scoring else 100 * (1 - search.best_score_)
    assert second.values[second.chosen] == pytest.approx(expected)
    assert first.merit[first.chosen] == np.nanmax(first.merit)


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ({"search": "published"}, "error on"),
        ({"class_weight": "balanced"}, "cost-weighted smooth error"),
        ({"scoring": "roc_auc"}, "roc_auc score"),
    ],
)
def test_the_criterion_is_named(options, start):
    assert landscape.criterion(UniversumSVCCV(**options)).startswith(start)


def test_nothing_of_step_two_is_marked_when_the_plain_svm_is_kept(result):
    search = copy(result.search)
    search.best_index_ = 0
    assert [part.chosen is None for part in landscape.slices(search)] == [False, True]


def test_the_page_opens_with_the_answer_and_stands_alone(result, tmp_path):
    html = page.render(result, tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == html
    assert html.index(f"<h1>{result._headline}") < html.index(result._evidence) < html.index("<table")
    parsed = Parsed(html)
    assert len(parsed.images) == 4
    assert all(image["alt"] and image["src"].startswith("data:") for image in parsed.images)
    assert not re.search(r"https?:|<script|<link|url\(", html)
    assert result.diagnosis.thresholds in parsed.text
    assert f"numpy {np.__version__}" in parsed.text
    assert len(html) < 120_000


def test_a_notebook_keeps_its_own_style(result):
    with plt.rc_context({"text.usetex": True}):
        html = page.embedded(result)
    assert not {"html", "head", "body"} & {tag for tag, _ in Parsed(html).tags}
    rules = re.findall(r"([^{}]+)\{[^{}]*\}", re.search(r"<style>(.*)</style>", html, re.S)[1])
    assert all(selector.strip().startswith(".usvm") for rule in rules for selector in rule.split(","))


@pytest.mark.filterwarnings("error::UserWarning")
def test_names_stay_text(tmp_path):
    given = {"title": "<u>\udcff", "command": "usvm '<u>'", "notes": ["<u>a note"]}
    parsed = Parsed(page.render(run(HOSTILE, POOL), tmp_path / "report.html", **given))
    assert not {"script", "u"} & {tag for tag, _ in parsed.tags}
    assert all(text in parsed.text for text in [HOSTILE[0], POOL, "<u>?", "usvm '<u>'", "<u>a note"])
    assert POOL in parsed.images[-1]["alt"]
    svg = ElementTree.fromstring(base64.b64decode(parsed.images[0]["src"].partition(",")[2]))
    drawn = "".join(svg.itertext())
    assert HOSTILE[0] in drawn
    assert "_五\ufffd[2JW" in drawn
