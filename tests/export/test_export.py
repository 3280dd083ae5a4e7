"""Exported graphs, run by ONNX Runtime on inputs that are made here, against the estimators."""

import json
import runpy
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image
from scipy import sparse
from sklearn import preprocessing
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

from tests.released.test_released import DATA_OF
from usvm import OpenSetClassifier, RampUniversumSVC, UniversumSVC, UniversumSVCCV, export_onnx, load
from usvm._cli import main
from usvm._features.parser import Parser
from usvm._files.spelling import spelling
from usvm._model.export.graph import DOUBLE, STRING, Graph
from usvm._model.export.patterns import patterns_for
from usvm.encoders import ImageEncoder, TextEncoder

pytestmark = pytest.mark.usefixtures("_empty_folder")
# Nothing but the standard library, ONNX Runtime, NumPy, and the packages that are named, can be imported.
ALONE = """
import runpy, sys
allowed = {"numpy", "onnxruntime", *sys.argv.pop(1).split(), *sys.stdlib_module_names}
class Barrier:
    def find_spec(name, path, target=None):
        if name.partition(".")[0] not in allowed and not name.startswith("_"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Barrier)
runpy.run_path("out/predict.py", run_name="__main__")
"""


def rows(size, classes=3, seed=0):
    y = np.arange(size) % classes
    X = np.random.default_rng(seed).normal(size=(size, 4)) + 1.5 * np.eye(4)[y]
    return np.c_[X, X[:, 0] > 0], y


def table(size, seed):
    X, y = rows(size, seed=seed)
    frame = pd.DataFrame(X[:, :4] * [1, 100, 0.01, 1] + [0, 1e4, 0, 0], columns=["a", "b c", "d", "e"])
    frame.loc[::4, "a"] = np.nan
    frame.insert(
        1, "town", np.array(["Köln", "Große Straße", "St. Mary's (2)", None])[(y + (X[:, 3] > 1)) % 4]
    )
    return frame, np.array(["ant", "bee", "cat"])[y]


def run(X):
    session = onnxruntime.InferenceSession("out/model.onnx")
    inputs = {}
    for one in session.get_inputs():
        if one.name == "X":
            inputs["X"] = X.toarray() if sparse.issparse(X) else np.asarray(X, float)
        elif one.type == "tensor(string)":
            inputs[one.name] = X[[one.name]].fillna("").astype(str).to_numpy(object)
        else:
            inputs[one.name] = X[[one.name]].to_numpy(float)
    return dict(zip([one.name for one in session.get_outputs()], session.run(None, inputs), strict=True))


def run_alone(packages, *arguments, python=sys.executable):
    done = subprocess.run([python, "-c", ALONE, packages, *arguments], capture_output=True, text=True)
    assert not done.stderr
    found = pd.DataFrame(map(json.loads, done.stdout.splitlines()))
    if "probabilities" in found:
        found["probabilities"] = found["probabilities"].map(lambda one: list(one.values()))
    return {name: np.array(column.tolist()) for name, column in found.items()}


def assert_agrees(found, model, X, tolerance=1e-6):
    methods = {"probabilities": "predict_proba", "score": "score_samples"}
    assert list(found) == ["label", *(name for name, method in methods.items() if hasattr(model, method))]
    assert list(map(str, found.pop("label"))) == list(map(str, model.predict(X)))
    for name, values in found.items():
        assert_allclose(values, getattr(model, methods[name])(X), atol=tolerance, rtol=0)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        *(UniversumSVC(kernel=kind, coef0=0.3) for kind in ("linear", "poly", "rbf", "sigmoid", "adaptive")),
        UniversumSVC(loss="squared", universum_loss="squared", n_landmarks=20),
        UniversumSVCCV(kernel="adaptive", loss="logistic"),
        UniversumSVCCV(multi_class="stacked", class_weight="balanced"),
        RampUniversumSVC(),
        OpenSetClassifier(reject_rate=0.2),
        OpenSetClassifier(UniversumSVC(kernel="linear"), unknown="none"),
    ],
    ids=repr,
)
def test_arrays(model, classes):
    export_onnx(model.fit(*rows(60, classes), X_universum=rows(20, seed=1)[0] / 3), "out")
    X = rows(200, seed=2)[0] * np.linspace(0.1, 4, 200)[:, None]
    assert_agrees(run(X), model, X)
    assert_agrees(run(X[:1]), model, X[:1])


@pytest.mark.filterwarnings("ignore")
def test_a_threshold_a_lifted_class_one_class_and_a_pile():
    (X, y), (new, _) = rows(300, 2), rows(300, seed=1)
    X[y == 1] *= 3
    kept = (y == 0) | (np.arange(300) < 50)
    for model in (
        UniversumSVCCV(sensitivity=0.95).fit(X[kept], y[kept]),
        OpenSetClassifier().fit(X[:30], y[:30] * 0),
        OpenSetClassifier().fit(X[:30], y[:30], X_unlabelled=X[30:]),
        OpenSetClassifier().fit(X[kept], y[kept]),
    ):
        export_onnx(model, "out")
        assert_agrees(run(2 * new), model, 2 * new)
    assert model._model.rule.rejection.lifts.any()


@pytest.mark.parametrize(
    "scaler",
    [
        preprocessing.StandardScaler(),
        preprocessing.StandardScaler(with_mean=False),
        preprocessing.MinMaxScaler((-1, 2), clip=True),
        preprocessing.MaxAbsScaler(),
        preprocessing.RobustScaler(with_scaling=False),
        *map(preprocessing.Normalizer, ["l1", "l2", "max"]),
    ],
    ids=repr,
)
def test_scalers(scaler):
    model, X = make_pipeline(scaler, UniversumSVCCV()).fit(*rows(40)), 2 * rows(50, seed=1)[0]
    export_onnx(model, "out", X=X)
    assert_agrees(run(X), model, X)


def test_sparse_rows_and_a_precomputed_kernel():
    (X, y), (new, _) = rows(40), rows(50, seed=1)
    model = UniversumSVCCV(preprocessor="auto").fit(sparse.csr_matrix(X), y)
    export_onnx(model, "out", X=sparse.csr_matrix(new))
    assert_agrees(run(new), model, sparse.csr_matrix(new))
    model = UniversumSVC(kernel="precomputed").fit(rbf_kernel(X), y)
    export_onnx(model, "out")
    assert_agrees(run(rbf_kernel(new, X)), model, rbf_kernel(new, X))


@pytest.mark.parametrize("kernel", ["rbf", "adaptive"])
@pytest.mark.parametrize("by_command", [False, True])
def test_a_table_with_gaps_and_new_categories(kernel, by_command):
    (X, y), (new, _) = table(80, 0), table(100, 1)
    new.loc[:5, "town"] = ["Paris", "KÖLN", " köln ", "GROSSE  strasse", "Ko\u0308ln", "Stx Mary's (2)"]
    new.loc[::7, "e"] = np.nan
    new.to_csv("new.csv", index=False)
    if by_command:
        X.assign(label=y).to_csv("train.csv", index=False)
        assert main(["train", "train.csv", "--kernel", kernel, "--reject-rate", "0.1", "-o", "model"]) == 0
        assert main(["export", "model", "-o", "out", "--check", "new.csv"]) == 0
        model = load("model")
    else:
        model = OpenSetClassifier(UniversumSVCCV(kernel=kernel), preprocessor="auto").fit(X, y)
        export_onnx(model, "out", X=new)
    inputs = onnxruntime.InferenceSession("out/model.onnx").get_inputs()
    assert [(one.name, one.shape) for one in inputs] == [(name, ["rows", 1]) for name in X]
    assert sorted(path.name for path in Path("out").iterdir()) == ["model.onnx", "predict.py"]
    assert_agrees(run(new), model, new)
    assert_agrees(run_alone("", "new.csv"), model, new)


@pytest.mark.parametrize("decimal", ".,")
def test_dates_amounts_and_numbered_categories(decimal):
    (X, y), days = rows(60, 2), pd.date_range("1975-04-04", periods=60, freq="101D")
    marks = str.maketrans(".,", ",." if decimal == "," else ".,")
    typed = {
        "day": days.strftime("%d/%m/%Y"),
        "price": [f"{2000 + 900 * one:,.{n % 2 * 2}f} €".translate(marks) for n, one in enumerate(X[:, 0])],
        "dose": [f"{0.5 + (one > 1)}".translate(marks) for one in X[:, 1]],
        "weight": [f"{one:.2f}".replace("-", "−").translate(marks) for one in X[:, 2]],
    }
    pd.DataFrame(typed | {"label": y}).to_csv("train.csv", index=False)
    assert main(["train", "train.csv", "--decimal", decimal, "--categorical", "dose", "-o", "model"]) == 0
    assert main(["export", "model", "-o", "out"]) == 0
    assert main(["export", "model", "-o", "out", "--check", "train.csv"]) == 0
    model, cells = load("model"), pd.DataFrame(typed)
    assert_agrees(run_alone("", "train.csv"), model, cells)
    assert_allclose(*(model.predict_proba(cells.assign(price=one)) for one in (1.658, f"1{decimal}658 €")))


def run_script(*arguments):
    script = runpy.run_path("out/predict.py")
    model = script["Model"]("out")
    return model.predict(script["rows_in"](list(arguments), model))


def test_a_model_of_decimal_commas_reads_a_file_of_points():
    frame = pd.DataFrame({"a": np.linspace(1.101, 9.101, 41), "b": 0.25, "label": np.arange(41) // 21})
    frame.assign(b=np.arange(41) % 3 / 4).to_csv(
        "train.csv", sep=";", decimal=",", index=False, float_format="%.3f"
    )
    frame[["a"]].assign(b=0).to_csv("new.csv", index=False, float_format="%.3f")
    assert main(["train", "train.csv", "-o", "model"]) == 0
    for name in "train.csv", "new.csv":
        assert main(["export", "model", "-o", "out", "--check", name]) == 0
        assert np.mean([answer["label"] for answer in run_script(name)] == frame["label"]) > 0.9


def test_the_check_fails_on_a_file_that_the_script_does_not_read(capsys):
    X, y = table(40, 0)
    X.assign(label=y).to_csv("train.csv", index=False)
    X.to_csv("new.csv", index=False, sep="|")
    assert main(["train", "train.csv", "-C", "1", "-o", "model"]) == 0
    assert main(["export", "model", "-o", "out", "--check", "new.csv"]) == 1
    assert "predict.py cannot read" in capsys.readouterr().err


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S UTC", "%d/%m/%Y", "%d/%m/%y"])
def test_the_script_reads_the_dates_of_training_and_refuses_other_rows(form):
    days = pd.date_range("1950-01-01", periods=40, freq="409D").strftime(form)
    frame = pd.DataFrame({"day": days, "a": rows(40)[0][:, 0], "label": np.arange(40) // 20})
    frame.to_csv("train.csv", index=False)
    assert main(["train", "train.csv", "--keep", "day", "-C", "1", "-o", "model"]) == 0
    assert main(["export", "model", "-o", "out", "--check", "train.csv"]) == 0
    for line in "20231213,1", "1702425600000,1", f"{days[0]},1,5", f"{days[0]},2023-12-13", f"{days[0]},1_0":
        Path("new.csv").write_text(f"day,a\n{line}\n")
        with pytest.raises(ValueError, match=r"is not a (date|number)|has 3 cells"):
            run_script("new.csv")
    with pytest.raises(ValueError, match="is not a date"):
        runpy.run_path("out/predict.py")["Model"]("out").predict([{"day": 1.7e12, "a": 1}])


def test_the_script_takes_rows_by_name_or_position_and_refuses_others():
    X, y = rows(40)
    frame = pd.DataFrame({"size": X[:, 0], "kind": pd.Categorical(np.r_[1.0, y[1:]])})
    model = UniversumSVCCV(preprocessor="auto").fit(frame, y)
    export_onnx(model, "out", X=frame[["kind", "size"]])
    script = runpy.run_path("out/predict.py")["Model"]("out")
    for given_rows in frame.to_dict("records"), frame.to_numpy(), frame.add_suffix(" ").to_dict("records"):
        assert [one["label"] for one in script.predict(given_rows)] == model.predict(frame).tolist()
    for row in {"size": 1}, [1, 2, 3], 1:
        with pytest.raises(ValueError, match="but needs"):
            script.predict([row])


def test_a_script_of_the_users_own_is_not_replaced():
    Path("predict.py").write_text("mine")
    with pytest.raises(ValueError, match="is not from an export"):
        export_onnx(UniversumSVC().fit(*rows(30)), ".")
    assert Path("predict.py").read_text() == "mine"


CELLS = st.text("aAsSßﬁfiÉéİ²2 .(\\", min_size=1, max_size=4) | st.from_regex(
    r"[-+]?[12](\.[05]0?)?", fullmatch=True
)


@given(st.lists(CELLS, min_size=1, max_size=6), st.booleans())
def test_a_cell_matches_the_category_that_the_command_takes_it_for(cells, match_case):
    known = sorted({spelling(cell, None, match_case) for cell in cells} - {""})
    graph = Graph()
    column, parser = graph.input("cells", STRING, 1), Parser(1, match_case=match_case)
    matches = [
        column.op("RegexFullMatch", pattern=one).as_double() for one in [*patterns_for(known, parser), "x"]
    ]
    graph.output("found", graph.joined(matches), DOUBLE, len(matches))
    session = onnxruntime.InferenceSession(graph.serialised({}))
    for cell, found in zip(
        cells, session.run(None, {"cells": np.array(cells, object)[:, None]})[0], strict=True
    ):
        assert [one == spelling(cell, None, match_case) for one in known] == found[:-1].tolist()


@pytest.mark.parametrize("name", sorted(DATA_OF.keys() - {"text", "pile", "pretrained"}))
def test_released_models(name, data_dir):
    data = (data_dir / DATA_OF[name]).resolve()
    for model in (data_dir.resolve().parent / "released").glob(f"*/{name}.usvm"):
        assert main(["export", str(model), "-o", "out"]) == 0
        if name != "linear":  # whose data has features that it was not trained on
            assert main(["export", str(model), "-o", "out", "--check", str(data)]) == 0
        if data.suffix == ".csv":
            expected = pd.read_csv(model.with_suffix(".csv"))
            found = run(pd.read_csv(data).head(len(expected)))
            assert found["label"].tolist() == expected["label"].tolist()
            assert "score" not in expected or np.allclose(found["score"], expected["score"], atol=1e-6)


def photographs(count, side):
    random = np.random.default_rng(0)
    paths = [f"{n}.{('jpg', 'png')[n // 2 % 2]}" for n in range(count)]
    for n, path in enumerate(paths):
        coarse = Image.fromarray(random.integers(0, 120, (5, 5, 3), np.uint8) + np.uint8(120 * (n % 2)))
        image, exif = coarse.resize((side + 7 * n, side), Image.Resampling.BICUBIC), Image.Exif()
        exif[274] = 6 if n % 3 else 1
        if path.endswith("png"):
            image.putalpha(image.convert("L"))
        image.save(path, exif=exif)
    return paths, np.arange(count) % 2


@pytest.mark.parametrize(
    "encoder",
    ["pixels", *(pytest.param(one, marks=pytest.mark.slow) for one in ("pretrained", "microsoft/resnet-50"))],
)
def test_photographs(encoder):
    paths, y = photographs(16, 600)
    model = OpenSetClassifier(preprocessor=ImageEncoder(encoder), reject_rate=0.2).fit(paths[:10], y[:10])
    export_onnx(model, "out")
    assert_agrees(run_alone("PIL", *paths[10:]), model, paths[10:], 1e-4)


@pytest.mark.slow
def test_a_text_router_with_rejection():
    folder = Path(__file__).parents[2] / "docs/tutorials/clinc150"
    flags = ["--encoder", "pretrained", "--reject-rate", "0.1", "-o", "model"]
    assert main(["train", str(folder / "few.csv"), "--universum", str(folder / "others.csv"), *flags]) == 0
    assert main(["export", "model", "-o", "out"]) == 0
    new = pd.DataFrame(
        {"text": [*pd.read_csv(folder / "test.csv")["text"][::8], "Größe 今日 🙂", "long " * 600]}
    )
    new.to_csv("new.csv", index=False)
    venv.create("bare", with_pip=True)  # with the newest releases, as a server would have
    subprocess.run(["bare/bin/pip", "install", "-q", "onnxruntime", "numpy", "tokenizers"], check=True)
    for python in sys.executable, "bare/bin/python":
        assert_agrees(run_alone("tokenizers", "new.csv", python=python), load("model"), new, 1e-4)
    assert str(Path(sys.prefix)).encode() not in Path("out/model.onnx").read_bytes()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_an_encoder_that_cuts_the_start_and_its_vectors_and_texts_of_any_length_or_ending():
    from sentence_transformers import SentenceTransformer

    SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").save("network")
    for name, setting in {
        "tokenizer_config.json": {"truncation_side": "left"},
        "config_sentence_transformers.json": {"truncate_dim": 64},
    }.items():
        Path("network", name).write_text(json.dumps(json.loads(Path("network", name).read_text()) | setting))
    texts = [f"{start} {n}" for n in range(5) for start in ("send me the file", "will it rain")]
    model = UniversumSVCCV(preprocessor=TextEncoder("network")).fit(texts, [0, 1] * 5)
    export_onnx(model, "out")
    new = ["please send me report.csv", "send the file " * 200 + "will it rain " * 100, *texts]
    assert_agrees(run_alone("tokenizers", *new), model, new, 1e-4)
    batches = runpy.run_path("out/predict.py")["Model"]("out").batches([[text] for text in new])
    assert [1] in batches  # so no short text is padded to its length
    Path("texts.txt").write_text("will it rain")
    for name in "texts.txt", "absent.csv":
        with pytest.raises((ValueError, OSError)):
            run_script(name)


@pytest.mark.slow
def test_two_texts_beside_other_columns():
    X, y = table(30, 0)
    X = X.assign(
        title=[f"about the {one} {n}" for n, one in enumerate(y)],
        text=[f"it is number {n}" for n in range(30)],
    )
    X.assign(label=y).to_csv("train.csv", index=False)
    assert main(["train", "train.csv", "--encoder", "pretrained", "-o", "model"]) == 0
    assert main(["export", "model", "-o", "out"]) == 0
    assert_agrees(run_alone("tokenizers", "train.csv"), load("model"), X, 1e-4)


def test_a_gap_that_the_model_refuses_makes_the_graph_fail():
    export_onnx(UniversumSVC().fit(*rows(30)), "out")
    with pytest.raises(Exception, match="NaN or infinity"):
        run([[np.nan, 0, 0, 0, 0]])


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (make_pipeline(PCA(2), UniversumSVC()), rows(6)[0], "PCA"),
        (UniversumSVC(kernel=rbf_kernel), rows(6)[0], "rbf_kernel"),
        (UniversumSVC(), pd.DataFrame({"label": range(6)}), "the name 'label'"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(model, X, message):
    with pytest.raises(ValueError, match=message):
        export_onnx(model.fit(X, [0, 1] * 3), "out")
    assert not Path("out").exists()


def test_a_graph_that_disagrees_is_not_written(monkeypatch):
    model = OpenSetClassifier(reject_rate=0.2).fit(*rows(30))
    export_onnx(model, "out")
    before = Path("out/model.onnx").read_bytes()
    monkeypatch.setattr("usvm._model.export.answers.RIDGE", 0.031)
    with pytest.raises(ValueError, match="the graph disagrees with the model"):
        export_onnx(model, "out")
    assert Path("out/model.onnx").read_bytes() == before


def test_the_command_predicts_a_table_without_the_libraries_of_training():
    X, y = table(40, 0)
    X.assign(label=y).to_csv("train.csv", index=False)
    assert main(["train", "train.csv", "--kernel", "adaptive", "--reject-rate", "0.1", "-o", "model"]) == 0
    arguments = ["predict", "model", "train.csv", "--top", "2", "--explain", "-o", "answers.csv"]
    code = f"import sys; from usvm._cli import main; assert main({arguments}) == 0; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert not {"sklearn", "numba", "matplotlib", "joblib", "PIL", "scipy.stats", "scipy.spatial"} & set(
        modules.split()
    )
    answers, model = pd.read_csv("answers.csv"), load("model")
    assert answers["label"].tolist() == model.predict(X).tolist()
    assert_allclose(answers["confidence"], model.predict_proba(X).max(axis=1), atol=1e-4)
