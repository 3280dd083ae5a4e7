"""Exports of text, and of other sparse rows, against the estimators."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from tests.export.test_export import assert_agrees, run, run_alone, table
from usvm import OpenSetClassifier, UniversumSVC, UniversumSVCCV, export_onnx, load
from usvm._cli import main
from usvm._model.export import blocks
from usvm.encoders import TablePreprocessor, TextEncoder

pytestmark = pytest.mark.usefixtures("_empty_folder")
REQUESTS = Path(__file__).parents[2] / "docs/tutorials/clinc150"
FEW = pd.read_csv(REQUESTS / "few.csv")
ODD = ["", "?!", "Größe 今日 🙂", "ЖЖЖ", "half an emoji \ud83d", "x" * 3000, " ".join(FEW["text"])]
NEW = [*pd.read_csv(REQUESTS / "test.csv")["text"][::15], *ODD]


def answers(rows):
    found = pd.DataFrame(runpy.run_path("out/predict.py")["Model"]("out").predict(rows))
    if "probabilities" in found:
        found["probabilities"] = [list(by_class.values()) for by_class in found["probabilities"]]
    return {name: np.array(column.tolist()) for name, column in found.items()}


@pytest.mark.parametrize(
    "steps",
    [
        *([UniversumSVC(kernel=kind, coef0=0.3)] for kind in ("linear", "poly", "rbf", "sigmoid")),
        [UniversumSVCCV(kernel="linear", Cs=[10], cv=2)],
        [OpenSetClassifier(UniversumSVCCV(Cs=[10], gammas=[0.5], cv=2), reject_rate=0.2)],
        [OpenSetClassifier(UniversumSVC(kernel="linear"), reject_rate=0.2)],
        [MaxAbsScaler(), UniversumSVCCV(Cs=[10], gammas=[0.01], cv=2)],
    ],
    ids=repr,
)
def test_tfidf(steps):
    model = make_pipeline(TextEncoder("tfidf"), *steps).fit(FEW["text"], FEW["label"])
    export_onnx(model, "out")
    assert_agrees(answers(NEW), model, NEW)
    assert_agrees(answers(["ЖЖЖ"]), model, ["ЖЖЖ"])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("labels", [[0, 0, 0, 0], [0, 1, 0, 1]])
def test_so_few_texts_that_every_column_is_full(labels):
    model = OpenSetClassifier(UniversumSVC(), preprocessor=TextEncoder("tfidf"), reject_rate=0.3)
    export_onnx(model.fit(["lost card", "my balance", "new card", "low balance"], labels), "out", X=NEW)
    assert_allclose(answers(NEW)["score"], model.score_samples(NEW), atol=1e-6)


def tickets(size, seed):
    X, y = table(size, seed)
    random = np.random.default_rng(seed)
    return X.assign(
        day=pd.date_range("2024-03-01", periods=size, freq="25h").strftime("%Y-%m-%d"),
        title=[
            f"about the {label} and {text}"
            for label, text in zip(y, random.choice(FEW["text"], size), strict=True)
        ],
        text=random.choice(NEW[: -len(ODD)], size),
        label=y,
    )


@pytest.mark.usefixtures("tiny_encoder")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("encoder", ["auto", "pretrained"])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_the_default_encoder_needs_no_pytorch(encoder, kernel, monkeypatch):
    model = OpenSetClassifier(UniversumSVC(kernel=kernel), preprocessor=TextEncoder(encoder), reject_rate=0.2)
    model.fit(FEW["text"], FEW["label"])
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "torch", None)
        export_onnx(model, "out")
    assert Path("out/tokenizer.json").exists()
    assert Path("out/tfidf.npz").exists() == (encoder == "auto")
    assert_agrees(answers(NEW), model, NEW, 1e-4)


@pytest.mark.slow
def test_the_default_model_runs_with_three_packages():
    flags = ["--unlabelled", str(REQUESTS / "export.csv"), "--reject-rate", "0.1", "-o", "model"]
    assert main(["train", str(REQUESTS / "few.csv"), *flags]) == 0
    code = (
        "import sys; from usvm._cli import main; assert not main(sys.argv[1:]) and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, "export", "model", "-o", "out"], check=True)
    assert {path.name for path in Path("out").iterdir()} == {
        "model.onnx",
        "predict.py",
        "tfidf.npz",
        "tokenizer.json",
    }
    new = pd.DataFrame({"text": [text for text in NEW if text and "emoji" not in text]})
    new.to_csv("new.csv", index=False)
    assert_agrees(run_alone("tokenizers", "new.csv"), load("model"), new, 1e-4)


@pytest.mark.usefixtures("tiny_encoder")
@pytest.mark.parametrize(("encoder", "package"), [("tfidf", ""), ("auto", "tokenizers")])
def test_two_texts_beside_numbers_dates_and_categories(encoder, package):
    tickets(45, 0).to_csv("train.csv", index=False)
    (new := tickets(70, 1).drop(columns="label")).to_csv("new.csv", index=False)
    flags = ["--encoder", encoder, "--reject-rate", "0.1", "--kernel", "rbf", "-C", "10", "-o", "model"]
    assert main(["train", "train.csv", *(word for name in new for word in ("--keep", name)), *flags]) == 0
    assert main(["export", "model", "-o", "out"]) == 0
    assert main(["export", "model", "-o", "out", "--check", "new.csv"]) == 0
    model = load("model")
    assert len(model._model.rejector.ignored) == 1
    assert_agrees(run_alone(package, "new.csv"), model, new, 1e-4)


def test_sparse_rows_stay_sparse():
    random = np.random.default_rng(0)
    X = sparse.random(460, 30_000, 0.001, "csr", random_state=random)
    X = sparse.hstack([random.random((460, 2)), X], format="csr")
    y = (X[:, 0] > X[:, 1]).toarray().ravel()
    model = OpenSetClassifier(UniversumSVC(gamma=0.05), reject_rate=0.1).fit(X[:450], y[:450])
    export_onnx(model, "out", X=X[:2])
    assert Path("out/model.onnx").stat().st_size < 3e6  # dense, its rows would take 100 MB
    new = sparse.vstack([X[440:], 0 * X[:1]], format="csr")
    assert_agrees(run(new), model, new)


def test_rows_too_wide_to_try_are_refused():
    X = sparse.csr_matrix((np.ones(4), [0, 1, 2, 9_999_999], range(5)))
    with pytest.raises(ValueError, match="10,000,000 features are too large"):
        export_onnx(UniversumSVC().fit(X, [0, 1, 0, 1]), "out")


def test_the_check_finds_a_fault_in_the_rare_terms(monkeypatch):
    model = OpenSetClassifier(UniversumSVC(), preprocessor=TextEncoder("tfidf"))
    model.fit(FEW["text"], FEW["label"])
    ranges = blocks._ranges
    monkeypatch.setattr(blocks, "_ranges", lambda starts, sizes: ranges(starts * 0, sizes))
    with pytest.raises(ValueError, match="the graph disagrees with the model"):
        export_onnx(model, "out")


def test_vocabularies_of_the_users_own_are_not_replaced():
    Path("tfidf.npz").write_text("mine")
    with pytest.raises(ValueError, match="is not from an export"):
        export_onnx(make_pipeline(TextEncoder("tfidf"), UniversumSVC()).fit(["a", "b"], [0, 1]), ".")
    assert Path("tfidf.npz").read_text() == "mine"


@pytest.mark.parametrize("name", ["text", "pile", pytest.param("pretrained", marks=pytest.mark.slow)])
def test_released_models(name, data_dir):
    texts = pd.read_csv(data_dir / "requests.csv")["text"]
    for model in (data_dir.resolve().parent / "released").glob(f"*/{name}.usvm"):
        assert main(["export", str(model), "-o", "out"]) == 0
        expected = pd.read_csv(model.with_suffix(".csv"))
        found = answers(texts[: len(expected)].tolist())
        assert found["label"].tolist() == expected["label"].tolist()
        assert "score" not in expected or np.allclose(found["score"], expected["score"], atol=1e-3)


@pytest.mark.slow
def test_two_texts_of_different_lengths_with_the_real_encoder():
    table = pd.read_csv(Path(__file__).parents[2] / "docs/tutorials/clinc150/few.csv")
    X = pd.DataFrame({"subject": table.text.str[:12], "body": table.text + ", and thank you very much"})
    texts = TablePreprocessor(text=list(X), keep=list(X))
    model = make_pipeline(texts, UniversumSVC(loss="squared")).fit(X, table.label)
    export_onnx(model, "out", X=X)
    answers = runpy.run_path("out/predict.py")["Model"]("out").predict(X.to_dict("records"))
    assert [answer["label"] for answer in answers] == model.predict(X).tolist()
