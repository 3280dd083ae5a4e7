"""The examples of each page run as they stand and show what it claims, and its links lead somewhere."""

import json
import re
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.utils import Bunch
from typer.main import get_command

from usvm import OpenSetClassifier
from usvm._cli import main
from usvm._cli.app import app
from usvm.encoders import TextEncoder

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
TUTORIALS = DOCS / "tutorials"
GUIDES = sorted(DOCS.glob("*.md"))
PAGES = [ROOT / "README.md", *GUIDES, *sorted(DOCS.glob("*/*.md"))]
COMMANDS = get_command(app).commands


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def run_python(page):
    """Run the examples in order, and return the names that they define."""
    names = {"__name__": "example"}
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), names)
    plt.close("all")
    return Bunch(**names)


def run_commands(page, capsys, truth=None):
    """Run the command lines in order, and return each JSON. `truth` gives a sheet's labels from its cells."""
    results = []
    for line in "".join(blocks(page, "sh")).splitlines():
        arguments = shlex.split(line)[1:]
        capsys.readouterr()
        if arguments[0] in ("suggest", "discover"):
            name = arguments[-1].replace(".html", ".csv")  # the same sheet as the page saves
            assert main([*arguments[:-1], name]) == 0
            filled(pd.read_csv(name), truth).to_csv(name, index=False)
        else:
            assert main([*arguments, "--json"]) == 0
            results.append(json.loads(capsys.readouterr().out))
    return results


def filled(sheet, truth):
    """A kind gets its commonest label, unless it is mixed."""
    labels = truth(sheet)
    if "kind" in sheet:
        labels = labels.groupby(sheet["kind"]).transform(
            lambda own: own.mode()[0] if own.value_counts(normalize=True).max() >= 0.6 else ""
        )
    return sheet.assign(label=labels)


def flags_of(command):
    return {flag for one in command.params for flag in one.opts + one.secondary_opts if flag.startswith("-")}


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", text))


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("USVM_DATA", raising=False)


@pytest.mark.parametrize("page", [one for one in GUIDES if blocks(one, "python")], ids=lambda page: page.name)
def test_examples_run(page):
    run_python(page)


def test_the_readme():
    readme = run_python(ROOT / "README.md")
    assert readme.accuracy > 0.96
    unseen = readme.data.X_universum[len(readme.U) :] / 255
    svm = readme.search.svm_
    usvm = clone(svm).set_params(C_universum=1).fit(readme.X, readme.y, X_universum=readme.U)  # as pictured
    plain, held = (np.abs(model.decision_function(unseen)).mean() for model in (svm, usvm))
    assert held < 0.8 * plain


@pytest.mark.slow
def test_the_tutorial_on_a_table(capsys):
    page = TUTORIALS / "table.md"
    names, printed = run_python(page), run_commands(page, capsys)[0]
    for result in printed, names.result.to_dict():
        assert result["recommended"] == "svm"
        assert "could have been missed" in result["verdict"]
        assert 0.02 <= result["svm"]["test_error"] <= 0.03
        assert round(result["chance_error"], 2) == 0.37
        metrics = result["svm"]["metrics"]
        assert metrics["labels"] == ["benign", "malignant"]
        assert metrics["confusion"][1][0] > metrics["confusion"][0][1]
        assert metrics["sensitivity"] < metrics["specificity"]
    assert printed["train_command"] in page.read_text("utf-8")
    answers = pd.read_csv("answers.csv")
    assert list(answers) == ["label", "decision", "probability benign", "probability malignant"]
    assert answers["label"].tolist() == names.model.predict(names.new).tolist()


@pytest.mark.slow
def test_the_tutorial_on_a_universum():
    names = run_python(TUTORIALS / "universum.md")
    taken_for_8 = {name: np.mean(f > 0) for name, f in names.display.universum_values.items()}
    assert 0.3 < taken_for_8["threes"] < 0.7 < taken_for_8["ones"]
    assert len(names.candidates["threes"]) < 300

    result = names.result
    threes, ones = result.universums["threes"], result.universums["ones"]
    assert 0.02 <= result.svm.test_error <= 0.03
    assert threes["n_chosen"] > len(result.draws) / 2
    assert threes["difference"] == pytest.approx(-0.002, abs=0.001)
    assert threes["difference"] < ones["difference"]
    assert threes["interval"][0] < 0 < threes["interval"][1]
    assert result.recommended == "svm"


@pytest.mark.slow
def test_the_tutorial_on_text(tmp_path, capsys):
    shutil.copytree(TUTORIALS / "clinc150", tmp_path, dirs_exist_ok=True)
    page = TUTORIALS / "none-of-these.md"
    names = run_python(page)
    assert names.examples.tolist() == ["balance", "unknown"]
    assert names.train["label"].value_counts().tolist() == [20] * 15
    assert names.kind.value_counts().to_dict() == {"banking": 450, "other": 400, "oos": 400}

    shares = names.let_through
    assert shares.loc["other", "with"] < 0.02
    assert shares.loc["other", "without"] == pytest.approx(0.04, abs=0.01)
    assert shares.loc["oos"].max() < 0.03
    assert shares.loc["banking"].tolist() == pytest.approx([0.85, 0.85], abs=0.015)
    kept = (names.kind == "banking") & (names.answers["with"] != "unknown")
    assert np.mean((names.answers["with"] == names.test["label"])[kept]) == pytest.approx(0.96, abs=0.01)

    run_commands(page, capsys)
    assert np.mean(pd.read_csv("answers.csv")["label"] == names.answers["with"]) > 0.95  # by another encoder


@pytest.mark.slow
def test_the_tutorial_on_a_pile(tmp_path, capsys):
    shutil.copytree(TUTORIALS / "clinc150", tmp_path, dirs_exist_ok=True)
    page = TUTORIALS / "pile.md"
    key = pd.read_csv("key.csv").set_index("text")["label"].to_dict()
    _, from_names, trained, checked, _ = run_commands(page, capsys, lambda sheet: sheet["text"].map(key))
    assert 1 - from_names["error"] == pytest.approx(0.84, abs=0.02)
    assert trained["rejection"]["basis"] == "validation"
    lost, (low, high) = 1 - checked["rejection"]["kept"], trained["rejection"]["interval"]
    assert low < lost < high
    assert [checked["rejection"]["let_through"], lost] == pytest.approx([0.02, 0.19], abs=0.04)
    assert checked["routing"]["accuracy_of_kept"] == pytest.approx(0.98, abs=0.015)
    assert len(pd.read_csv("sorted.csv")) == 1875

    names = run_python(page)
    assert names.examples.tolist() == ["routing", "unknown"]
    assert names.router.unlabelled_share_ == pytest.approx(0.6, abs=0.05)


@pytest.mark.slow
def test_the_tutorial_on_images(capsys):
    page = TUTORIALS / "images.md"
    run_python(page)
    _, first, _, last, counted = run_commands(
        page, capsys, lambda sheet: sheet["file"].str.extract(r"/a(\d)-")[0].fillna("none")
    )
    assert first["routing"]["accuracy"] == pytest.approx(0.95, abs=0.015)
    assert first["rejection"]["let_through"] == pytest.approx(0.55, abs=0.05)
    assert [last["rejection"][key] for key in ("let_through", "kept")] == pytest.approx(
        [0.16, 0.92], abs=0.04
    )
    sizes = {folder.name: {"n_rows": len(list(folder.iterdir()))} for folder in Path("sorted").iterdir()}
    assert sizes == counted["counts"]


def test_the_text_tutorial_is_right_about_the_rate(data_dir):
    train, requests = pd.read_csv(TUTORIALS / "clinc150/train.csv"), pd.read_csv(data_dir / "clinc150.csv")
    rest = requests.query("split == 'train' and label in @train.label and text not in @train.text")
    model = OpenSetClassifier(reject_rate=0.1, preprocessor=TextEncoder(), random_state=0)
    turned_away = np.mean(model.fit(train["text"], train["label"]).predict(rest["text"]) == "unknown")
    assert model.reject_interval_[0] < turned_away < model.reject_interval_[1]


def test_the_page_of_the_command_has_every_flag_and_no_other():
    text = (DOCS / "command-line.md").read_text("utf-8")
    flags = {"-h", "--help", "--version"}.union(*map(flags_of, COMMANDS.values()))
    assert flags_in(text) == flags
    assert all(f"| `usvm {name}" in text for name in COMMANDS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_command_lines_use_their_commands_flags(page):
    for name, rest in re.findall(r"^ *usvm (\w+) (.*)", page.read_text("utf-8"), re.MULTILINE):
        if name in COMMANDS:
            assert flags_in(rest) <= flags_of(COMMANDS[name])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
