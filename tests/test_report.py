import ast
import base64
import io
import re
import subprocess
import sys
from copy import copy
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.patches import StepPatch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.base import clone
from sklearn.calibration import calibration_curve
from sklearn.datasets import make_blobs
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import average_precision_score, fbeta_score, make_scorer
from sklearn.model_selection import KFold, RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler
from sklearn.svm import SVC

from usvm import UniversumSVCCV, compare
from usvm._compare.rejection import Rates, Rejection
from usvm._compare.report import figures, heat_maps, importance, items, page, python, sentences, tables
from usvm._compare.report.text_table import TextTable, aligned
from usvm.encoders import ImageEncoder, TextEncoder
from usvm.universum import RandomAveraging, UniformNoise

HOSTILE = ["<script>$x^$</script>", "_五\x1b[2J" + "W" * 200]
POOL = '"><b>宇宙 $\\frac$'


def run(labels=("a", "b"), pool="rows", **options):
    X, y = make_blobs(90, n_features=3, centers=len(labels), cluster_std=4, random_state=0)
    grids = {"Cs": [0.1, 1], "gammas": ["scale", 0.1], "ratios": [0.1, 1], "epsilons": [0, 0.1]}
    estimator = UniversumSVCCV(**{"search": "published", **grids, **options})
    U = {pool: (X[:20] + X[20:40] + X[40:60]) / 3}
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


def without_details(html):
    return re.sub(r"(?s)<details.*?</details>", "", html)


def with_figures(result, interval, error=(0.01, 0.05), chosen="rows", own=(-0.03, 0.01)):
    """The result, with these intervals of the difference, the error and the Universum's own effect."""
    intervals = result.svm.metrics["intervals"] | {"test_error": error, "weighted_error": error}
    outcome = replace(result.svm, test_error=0.02, metrics=result.svm.metrics | {"intervals": intervals})
    draw = replace(result.draws[0], usvm=replace(outcome, params={"universum": chosen}))
    effect = result.universums["rows"] | {"interval": own, "helped": own[1] < 0}
    changes = {"interval": interval, "difference": np.mean(interval), "chance_error": 0.4}
    return replace(result, svm=outcome, usvm=outcome, draws=[draw], universums={"rows": effect}, **changes)


@pytest.mark.parametrize(
    ("intervals", "headline", "more"),
    [
        ({"interval": (-0.02, -0.01)}, "Use the U-SVM: the Universum helped.", "by −1.50 percentage"),
        (
            {"interval": (0.01, 0.02)},
            "Use the plain SVM: the Universum increased the error",
            "by +1.50 percentage",
        ),
        ({"interval": (-0.02, 0.01)}, "Use the plain SVM: the Universum made no", "up to 2.00 percentage"),
        ({"interval": (-0.2, 0.1)}, "Use the plain SVM: the Universum made no", "up to 5.00 percentage"),
        ({"interval": (-0.01, 0.01), "chosen": None}, "Use the plain SVM: the Universum did", "up to 3.00"),
        ({"interval": (-1, 1), "chosen": None, "own": (-2, -1)}, "Use the plain SVM", "“rows” did better"),
        ({"interval": (-0.1, 0.1), "error": (0.01, 0.41)}, "Neither model clearly beats guessing.", "40.0%"),
    ],
)
def test_the_decision_follows_the_intervals(result, intervals, headline, more):
    verdict = with_figures(result, **intervals).verdict
    assert verdict.startswith(headline)
    assert more in verdict
    assert "test error was 2.00% (95% confidence interval 1.0% to" in verdict


def test_the_scores_stand_with_their_intervals(result):
    rows = {name: cells for name, *cells in tables.scores(result).rows}
    low, high = result.usvm.metrics["intervals"]["sensitivity"]
    expected = f"{result.usvm.metrics['sensitivity']:.1%}\n({100 * low:.1f} to {100 * high:.1f})"
    assert rows["Sensitivity\n(for “b”)"][1] == expected
    assert rows["Test error"][0].startswith(f"{result.svm.test_error:.2%}")


def test_text_is_aligned_and_cannot_steer_a_terminal():
    assert aligned(TextTable(["", "x"], [["a", "1\n(2)"], ["五", "3"]])) == "     x\na    1 (2)\n五   3"
    folded = aligned(TextTable(["", "x"], [["\x1b[2J" + "w" * 80, "1\n(2)"]])).splitlines()
    assert folded[1:3] == [f"\ufffd[2J{'w' * 31}   1", f"{'w' * 35}   (2)"]


def test_the_table_needs_neither_matplotlib_nor_jinja():
    code = (
        "import sys, usvm._compare.report.text; sys.exit(bool({'matplotlib', 'jinja2'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def executed(code, **data):
    """The value of the code's last statement, where only the data and its own imports are defined."""
    *imports, call = ast.parse(code).body
    exec(compile(ast.Module(imports, []), "<report>", "exec"), data)
    return eval(ast.unparse(call), data)


def code_in(html):
    """The line that makes the model and the call that repeats the run, as a reader would copy them."""
    return [Parsed(block).text for block in re.findall(r"(?s)<pre>.*?</pre>", html)]


def test_the_python_call_repeats_the_run(result):
    X, y = make_blobs(90, n_features=3, centers=2, cluster_std=4, random_state=0)
    data = {"X": X, "y": np.array(["a", "b"])[y], "X_universum": {"rows": (X[:20] + X[20:40] + X[40:60]) / 3}}
    assert executed(python.compare_call(result), **data).draws == result.draws


@pytest.mark.parametrize("helped", [False, True])
def test_the_python_line_makes_the_recommended_model(result, helped):
    X, y = make_blobs(40, n_features=3, centers=2, random_state=0)
    line = python.fit_call(replace(result, interval=(-1, -0.1 if helped else 1)))
    search = executed(line, X=X, y=y, X_universum={"rows": X[:9] / 2})
    assert search.best_universum_ == ("rows" if helped else None)


WORDS = ["a ripe green apple from the old tree", "a fast red car on the open road"]
NUMBERS, LABELS = make_blobs(48, n_features=3, centers=[[-2] * 3, [2] * 3], random_state=0)
TEXTS = [f"{WORDS[label]}, which is number {n}" for n, label in enumerate(LABELS)]
TABLE = pd.DataFrame({"note": TEXTS, "size": NUMBERS[:, 0], "colour": ["red", "blue", None] * 16})
QUICK = {"search": "published", "Cs": [10], "gammas": [0.1], "ratios": [0.1], "epsilons": [0], "cv": 2}


def check_that_the_code_runs(X, estimator, stand_ins=None, **arguments):
    """Both pieces name only the data and the `stand_ins`, and give what the comparison found."""
    result = compare(X, LABELS, estimator=estimator, train_size=32, repeats=1, random_state=0, **arguments)
    result = replace(result, interval=(-1, -0.1))  # so that the line keeps any generators
    data = {"X": X, "y": LABELS, **(stand_ins or {}), **arguments}
    fit, call = python.fit_call(result), python.compare_call(result)
    assert not re.search(r"\b_", fit + call)
    repeated = executed(call, **data)
    assert (repeated.draws, repeated.rejection) == (result.draws, result.rejection)
    expected = clone(result.search).set_params(random_state=0)
    expected.fit(X, LABELS, X_universum=arguments.get("X_universum"))
    assert_allclose(executed(fit, **data).decision_function(X), expected.decision_function(X))
    return result


@pytest.mark.parametrize("X", [TABLE, TABLE[["size", "colour"]], TEXTS], ids=["both", "table", "texts"])
def test_the_python_runs_for_tables_and_texts(X):
    result = check_that_the_code_runs(X, UniversumSVCCV(**QUICK))
    assert code_in(result.to_html()) == [python.fit_call(result), python.compare_call(result)]


def test_the_python_names_no_labels_of_a_universum_that_was_not_given():
    rows = {"X_test": NUMBERS + 0.3, "y_test": LABELS, "X_outside": NUMBERS * [1, -1, 1]}
    result = compare(NUMBERS, LABELS, reject_rate=0.1, random_state=0, **rows)
    assert executed(python.compare_call(result), X=NUMBERS, y=LABELS, **rows).rejection == result.rejection


def accuracy(model, X, y):
    return model.score(X, y)


@pytest.mark.parametrize(
    "parameters",
    [
        {"universum": {"two  blanks": RandomAveraging(20), "it's": [UniformNoise(9), RandomAveraging(5)]}},
        {"Cs": np.logspace(-1, 1, 35), "class_weight": {np.int64(0): np.float64(2), 1: 1}},
        {"cv": KFold(3, shuffle=True, random_state=1), "scoring": accuracy},
        {"cv": RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=1), "scoring": "f1"},
        {"preprocessor": make_pipeline(FunctionTransformer(np.arcsinh), MinMaxScaler((0, 2)))},
    ],
)
def test_the_python_imports_all_that_the_estimator_holds(parameters):
    check_that_the_code_runs(NUMBERS, UniversumSVCCV(**QUICK | parameters))


@pytest.mark.parametrize(
    "parameters",
    [
        {"scoring": make_scorer(fbeta_score, beta=2)},
        {"scoring": lambda model, X, y: model.score(X, y)},
        {"preprocessor": FrozenEstimator(MinMaxScaler().fit(NUMBERS))},
    ],
)
def test_what_cannot_be_written_goes_by_its_parameters_name(parameters):
    check_that_the_code_runs(NUMBERS, UniversumSVCCV(**QUICK | parameters), parameters)


def test_a_path_is_written_as_text(result):
    search = UniversumSVCCV(preprocessor=TextEncoder(Path("my-encoder")))
    line = python.fit_call(replace(result, experiment=replace(result.experiment, estimator=search)))
    assert "='my-encoder')" in line


def test_a_search_of_a_local_class_goes_by_the_name_estimator():
    class Search(UniversumSVCCV):
        pass

    result = compare(NUMBERS, LABELS, estimator=Search(**QUICK), train_size=32, repeats=1, random_state=0)
    assert python.fit_call(result) == "estimator.fit(X, y)"


def test_the_python_runs_with_rejection_and_rivals():
    outside = {"X_outside": NUMBERS[:12] + 30, "X_universum": NUMBERS[12:24] - 30, "reject_rate": 0.1}
    check_that_the_code_runs(NUMBERS, UniversumSVCCV(**QUICK), rivals={"svc": SVC(C=2)}, **outside)


def drawn(ax):
    return {patch.get_label(): patch.get_data() for patch in ax.patches if isinstance(patch, StepPatch)}


def test_histograms_show_all_held_out_rows_and_then_the_first_training_rows(result):
    before = plt.get_fignums()
    axes = figures.histogram_grid(result).axes
    assert plt.get_fignums() == before
    titles = [f"{model}, {rows} rows" for rows in ("held-out", "training") for model in ("SVM", "U-SVM")]
    assert [ax.get_title() for ax in axes] == titles
    X, _ = make_blobs(90, n_features=3, centers=2, cluster_std=4, random_state=0)
    tested, universum = result.predictions().query("label == 'b'"), (X[:20] + X[20:40] + X[40:60]) / 3
    held_out = [
        draw.search.svm_.decision_function(X[tested.row[tested.draw == number]])
        for number, draw in enumerate(result.evidence, 1)
    ]
    assert len(held_out) > 1
    on_universum = (
        model.decision_function(universum) for model in (result.search.svm_, result.search.best_estimator_)
    )
    expected = [
        (axes[0], "b", np.concatenate(held_out)),
        *zip(axes[2:], ["Universum"] * 2, on_universum, strict=True),
    ]
    for ax, name, values in expected:
        heights, edges, _ = drawn(ax)[name]
        assert_array_equal(edges, drawn(ax)["a"].edges)
        assert_allclose(heights, np.histogram(values, edges)[0] / len(values))
    assert (axes[0].get_ylim(), axes[2].get_ylim()) == (axes[1].get_ylim(), axes[3].get_ylim())


@pytest.mark.parametrize(("loss", "named"), [(None, "least squares"), ("hinge", "the hinge loss")])
def test_the_summary_and_the_open_page_name_the_loss(loss, named):
    X, y = make_blobs(40, n_features=3, centers=2, random_state=0)
    result = compare(X, y, estimator=UniversumSVCCV(loss=loss), train_size=20, repeats=1, random_state=0)
    for text in str(result), without_details(result.to_html()):
        assert f"fitted with {named}." in text
        assert ("--loss hinge" in text) == (loss is None)
        assert ("This is the loss that Weston" in text) == (loss == "hinge")


def test_the_choices_among_universums_add_up_and_python_writes_the_figures(result, tmp_path):
    chosen = [int(row[-1].split()[0]) for row in tables.universums(result).rows]
    assert sum(chosen) == len(result.draws)
    result.save_figures(tmp_path / "paper")
    assert sorted(path.name for path in (tmp_path / "paper").iterdir()) == sorted(tables.PAPER_FILES)


@pytest.fixture(scope="module")
def many():
    X, y = make_blobs(240, n_features=3, centers=40, random_state=0)
    search = UniversumSVCCV(search="published", Cs=[10], gammas=[0.1], ratios=[0.1], epsilons=[0], cv=2)
    return compare(X, y, X_universum=X[:9] / 2, estimator=search, train_size=160, repeats=1, random_state=0)


def test_with_many_classes_the_mistakes_lie_below_zero(many):
    figure = many.plot()
    assert figure.number in plt.get_fignums()
    plt.close(figure)
    assert len(figure.axes) == 4
    panels = figures.panels(many)
    assert np.mean(panels["held-out"]["svm"].values < 0) == pytest.approx(many.svm.test_error)
    assert (panels["training"]["usvm"].universum >= 0).all()


def test_a_split_that_lacks_a_class_is_not_pooled_with_the_others():
    X, y = make_blobs([30, 30, 1], cluster_std=0.3, random_state=0)
    result = compare(X, y, estimator=UniversumSVCCV(loss="squared"), random_state=0)
    assert len(result.search.classes_) == 3
    assert np.mean(figures.panels(result)["held-out"]["svm"].values < 0) <= result.svm.test_error


def test_many_classes_make_no_table_long(many):
    assert len(str(many).splitlines()) < 50
    pair, count = tables.confusion(many, "svm").rows[0]
    wrong = many.predictions().query("label != svm_label").value_counts(["label", "svm_label"])
    assert wrong[tuple(map(int, pair.split(" → ")))] == int(count) == wrong.max()
    assert without_details(many.to_html()).count("<tr") < 35


ONE_SETTING = {"search": "published", "Cs": [10], "ratios": [0.1], "epsilons": [0], "cv": 2}


@pytest.mark.parametrize("width", [4, 130])
def test_the_column_that_holds_the_label_ranks_first(width):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, width)) / 4).add_prefix("noise ")
    y = np.arange(80) % 2
    X.insert(width - 1, "<signal>", 2.0 * y + np.sin(np.arange(80)) / 100)
    result = compare(X, y, estimator=UniversumSVCCV(kernel="linear", **ONE_SETTING), train_size=50, repeats=1)
    (first, second, *_), _ = importance.ranked_columns(result, ())
    assert first == ("<signal>", pytest.approx(0.4, abs=0.2))
    assert abs(second[1]) < 0.05


def test_the_page_shows_the_texts_that_were_mistaken_and_those_that_weigh_most():
    texts = [f"{word} number {n}" for n in range(12) for word in ("green apple", "fast car")]
    test, U = ["<b>fast</b> car", "fast car", "green apple"], ["a number", "green apple <i>", "zzz"]
    search = UniversumSVCCV(kernel="linear", preprocessor=TextEncoder(), **ONE_SETTING)
    given = {"X_test": test, "y_test": ["fruit", "vehicle", "fruit"], "X_universum": U}
    result = compare(texts, ["fruit", "vehicle"] * 12, estimator=search, **given)
    (wrong,), total = items.mistakes(result)
    assert (wrong.text, wrong.truth, wrong.answer, total) == (test[0], "fruit", "vehicle", 1)
    assert items.strongest_pulls(result)[0][0].text == U[1]
    html = result.to_html()
    assert "&lt;b&gt;fast&lt;/b&gt; car" in html
    assert "green apple &lt;i&gt;" in html


def test_the_page_shows_mistaken_images_as_thumbnails(tmp_path):
    paths = [tmp_path / f"<{n}>.png" for n in range(14)]
    for n, path in enumerate(paths):
        Image.new("RGB", (300, 150), (200 * (n % 2), n, 0)).save(path)
    search, y = UniversumSVCCV(kernel="linear", preprocessor=ImageEncoder(), **ONE_SETTING), [0, 1] * 6
    result = compare(paths[:12], y, X_test=paths[12:], y_test=[0, 0], estimator=search)
    (image,) = [tag for tag in Parsed(result.to_html()).images if tag["src"].startswith("data:image/jpeg")]
    thumbnail = Image.open(io.BytesIO(base64.b64decode(image["src"].partition(",")[2])))
    assert (image["alt"], thumbnail.size) == (f"{tmp_path.name}/<13>.png", (128, 64))
    assert thumbnail.getpixel((9, 9)) == pytest.approx((200, 13, 0), abs=4)


def test_slices_of_a_ragged_search():
    trials = [  # Universum, scaled, C, gamma, ratio, score
        ("", False, 1.0, "scale", 0.0, 0.90),
        ("", False, 10.0, 0.5, 0.0, 0.80),
        ("", False, 1.0, 0.5, 0.0, 0.91),
        ("u", False, 1.0, "scale", 1.0, 0.92),
        ("u", False, 1.0, "scale", 0.1, 0.93),
        ("u", False, 10.0, 0.5, 0.1, 0.95),
        ("", True, 1.0, 2.0, 0.0, 0.5),
    ]
    universum, scaled, _, _, ratio, score = map(np.array, zip(*trials, strict=True))
    losses = {"loss": "squared", "universum_loss": "squared"}
    params = [{"C": C, "gamma": gamma, "epsilon": 0} | losses for _, _, C, gamma, _, _ in trials]
    results = {"universum": universum, "scaled": scaled, "ratio": ratio, "params": params}
    results |= {"mean_test_score": score, "rank_test_score": np.array([5, 6, 4, 3, 2, 1, 7])}
    results["step"] = 1 + (universum != "")
    search = SimpleNamespace(cv_results_=results, svm_index_=0, best_index_=5, scoring=None)
    first, second, third = heat_maps.slices(search)
    assert (first.axes, first.chosen) == ({"C": ["1", "10"], "γ": ["0.5", "scale"]}, (1, 0))
    assert_allclose(first.values, [[9, 20], [10, np.nan]])
    assert (second.n_tried, second.chosen, second.others) == (1, None, "squared loss, standardised, γ = 2")
    assert (third.axes, third.chosen) == ({"C*/C": ["0.1", "1"], "C": ["1", "10"]}, (1, 0))
    assert third.others == "squared loss, not standardised, best of 2 values of γ"
    assert_allclose(third.values, [[7, 8], [5, np.nan]])
    texts = {text.get_text(): text.get_fontweight() for text in heat_maps.drawn(third).axes[0].texts}
    assert texts == {"5.00": "bold", "7.00": "normal", "8.00": "normal"}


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
    first, second = heat_maps.slices(search)
    assert list(first.axes) == axes
    expected = search.best_score_ if search.scoring else 100 * (1 - search.best_score_)
    assert second.values[second.chosen] == pytest.approx(expected)
    assert first.merit[first.chosen] == np.nanmax(first.merit)


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ({"search": "published"}, "error on"),
        ({"class_weight": "balanced"}, "cost-weighted log loss"),
        ({"scoring": "roc_auc"}, "roc_auc score"),
    ],
)
def test_the_criterion_is_named(options, start):
    assert heat_maps.criterion(UniversumSVCCV(**options)).startswith(start)


def test_nothing_of_step_two_is_marked_when_the_plain_svm_is_kept(result):
    search = copy(result.search)
    search.best_index_ = 0
    assert [part.chosen is None for part in heat_maps.slices(search)] == [False, True]


def test_the_page_opens_with_the_answer_and_stands_alone(result, tmp_path):
    html = page.render(result, tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == html
    assert html.index(f"<h1>{sentences.headline(result)}") < html.index(".fit(X,") < html.index("<table")
    parsed = Parsed(html)
    assert len(parsed.images) == 7
    assert all(image["alt"] and image["src"].startswith("data:") for image in parsed.images)
    assert not re.search(r"https?:|<script|<link|url\(", html)
    assert result.diagnosis.thresholds in parsed.text
    assert f"numpy {np.__version__}" in parsed.text
    assert len(html) < 250_000


def test_the_page_and_the_summary_need_no_glossary_and_the_details_are_folded(result, many):
    for comparison in result, many:
        html = comparison.to_html()
        assert not re.search(r"(?i)\b(draws?|leads?|smooth)\b", Parsed(html).text + str(comparison))
        unfolded = without_details(html)
        assert "Histogram of decision values" in unfolded
        assert not re.search("Heat map|✓|✗|Kernel", unfolded + str(comparison))
        assert "Kernel" in html
    assert without_details(result.to_html()).count("predicts →") == 1


def test_curves_are_those_of_the_predictions(result):
    predictions = result.predictions()
    truth, given = predictions["label"] == "b", predictions["svm_probability"]
    line = figures.precision_recall(result).axes[0].lines[0]
    assert -np.diff(line.get_xdata()) @ line.get_ydata()[:-1] == pytest.approx(
        average_precision_score(truth, given)
    )
    real, mean = calibration_curve(truth, given, n_bins=5)
    points = figures.calibration(result).axes[0].lines[1].get_xydata()
    assert len(points) > 1
    assert all(np.isclose(np.c_[mean, real], point).all(axis=1).any() for point in points)


def test_a_notebook_keeps_its_own_style(result):
    with plt.rc_context({"text.usetex": True}):
        html = page.embedded(result)
    assert not {"html", "head", "body"} & {tag for tag, _ in Parsed(html).tags}
    rules = re.findall(r"([^{}]+)\{[^{}]*\}", re.search(r"<style>(.*)</style>", html, re.S)[1])
    assert all(selector.strip().startswith(".usvm") for rule in rules for selector in rule.split(","))


@pytest.mark.filterwarnings("error::UserWarning")
def test_names_stay_text(tmp_path):
    about = {"title": "<u>\udcff", "command": "usvm '<u>'", "train_command": "usvm train '<u>'"}
    about |= {"notes": ["<u>a note"], "columns": ["<u>", "b", "c"]}
    parsed = Parsed(page.render(run(HOSTILE, POOL), tmp_path / "report.html", **about))
    assert not {"script", "u"} & {tag for tag, _ in parsed.tags}
    assert all(text in parsed.text for text in [HOSTILE[0], POOL, "<u>?", "usvm '<u>'", "<u>a note"])
    assert POOL in parsed.images[-1]["alt"]
    svg = ElementTree.fromstring(base64.b64decode(parsed.images[1]["src"].partition(",")[2]))
    drawn = "".join(svg.itertext())
    assert HOSTILE[0] in drawn
    assert "_五\ufffd[2JW" in drawn


@pytest.mark.parametrize(
    ("passing", "headline"),
    [(0.2, "Use the Universum"), (0.48, "Keep the Universum, though"), (0.6, "Use the plain SVM")],
)
def test_rejection_is_judged_at_equal_shares_of_known_rows(result, passing, headline):
    rates, kept = Rates(0.9, 0.9, 0.5, None, None), [1, 0.9, 0]
    curves = {
        "with_universum": {"kept": np.array(kept), "let_through": [1, passing, 0]},
        "without_universum": {"kept": np.array(kept), "let_through": [1, 0.5, 0]},
    }
    intervals = {key: {"kept": [0.8, 1], "let_through": [0.4, 0.6]} for key in curves}
    rejection = Rejection(
        0.1, (0.05, 0.15), rates, rates, rates, 100, 100, 0, 0, intervals, curves, draws=[None]
    )
    changed = replace(with_figures(result, (-0.1, 0.1)), rejection=rejection)
    assert changed.verdict.startswith(headline)
    assert ("X_universum" in python.fit_call(changed)) == (passing < 0.5)
