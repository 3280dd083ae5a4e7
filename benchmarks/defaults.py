"""The default search on ordinary data, beside the scikit-learn script that a user would write instead.

None of these tables played a part in the search's design.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import arff
from sklearn import datasets
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.common import duration, heading, row, shared, timed
from usvm import UniversumSVCCV

MOST_ROWS = 1000  # to train on


def numbers(frame, label):
    X = pd.get_dummies(frame.drop(columns=label)).astype(float)
    return X.fillna(X.median()).to_numpy(), pd.factorize(frame[label])[0]


def tables():
    yield "wine", *datasets.load_wine(return_X_y=True)
    yield "penguins", *numbers(pd.read_csv(shared("penguins.csv")), "species")
    yield "votes", *numbers(pd.DataFrame(arff.loadarff(shared("tables/vote.arff"))[0]), "Class")
    yield "breast cancer, diagnostic", *datasets.load_breast_cancer(return_X_y=True)
    cells = pd.read_csv(shared("tables/breast-cancer-wisconsin.data"), header=None, na_values="?")
    yield "breast cancer, original", *numbers(cells.drop(columns=0), 10)
    yield "small digits", *datasets.load_digits(return_X_y=True)
    X, y = datasets.load_svmlight_file(shared("svmguide1"))
    yield "svmguide1", X.toarray(), y
    letters = pd.read_csv(shared("tables/letterdata.csv"))
    yield "20 letters", *numbers(letters[~letters.letter.isin(list("BDOQRG"))], "letter")


def on_tables(draws):
    heading(
        "table",
        "rows",
        "error",
        "`GridSearchCV`",
        "log loss",
        "calibrated `SVC`",
        "time",
        "`GridSearchCV`",
        "speed",
    )
    totals = []
    for name, X, y in tables():
        results, size = [], min(3 * len(y) // 4, MOST_ROWS)
        grid = {"svc__C": [0.1, 1, 10, 100], "svc__gamma": np.array([0.01, 0.1, 0.3, 1, 3]) / X.shape[1]}
        for seed in range(draws):
            X_train, X_test, y_train, y_test = train_test_split(
                X, y, train_size=size, stratify=y, random_state=seed
            )
            train, test = (X_train, y_train), (X_test[:3000], y_test[:3000])
            models = [
                UniversumSVCCV(universum="auto", preprocessor="auto", random_state=seed),
                GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid),
                make_pipeline(StandardScaler(), CalibratedClassifierCV(SVC())),
            ]
            seconds = [timed(lambda: model.fit(*train), 1)[0] for model in models]  # noqa: B023
            errors = [100 * (1 - model.score(*test)) for model in models[:2]]
            losses = [log_loss(test[1], model.predict_proba(test[0])) for model in models[::2]]
            results.append([*errors, *losses, *seconds[:2]])
        totals.append([*np.mean(results, axis=0)[:4], *np.median(results, axis=0)[4:]])
        show(name, size, totals[-1])
    show("**mean**", "", np.mean(totals, axis=0))


def show(name, size, figures):
    errors, losses, seconds = np.split(np.array(figures), 3)
    cells = [*(f"{one:.2f}" for one in errors), *(f"{one:.3f}" for one in losses), *map(duration, seconds)]
    row(name, size, *cells, f"{seconds[1] / seconds[0]:.1f}×")


def measured(*command):
    """The seconds and the peak memory of a process."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed.")
    return time.perf_counter() - start, f"{usage.ru_maxrss / 1024:,.0f} MB"


def commands(_):
    heading("command", "time", "peak memory")
    with tempfile.TemporaryDirectory() as folder:
        wines, model = Path(folder, "wines.csv"), Path(folder, "model")
        datasets.load_wine(as_frame=True).frame.to_csv(wines, index=False)
        jobs = [["compare", wines], ["compare", shared("prostate.npz")]]
        jobs += [["train", shared(name), "-o", model] for name in ("isolet.npz", "tables/letterdata.csv")]
        measured("-m", "usvm", "train", wines, "-o", model, "--loss", "hinge")  # compiles
        for job in jobs:
            seconds, memory = measured("-m", "usvm", *job)
            row(f"`usvm {job[0]} {job[1].name}`", duration(seconds), memory)


def many_classes(draws):
    """CLINC150's 150 intents as sentence vectors, 10 rows each, tested on its validation rows."""
    from usvm.encoders import TextEncoder  # needs the extra `pretrained`

    requests = pd.read_csv(shared("clinc150.csv"))
    known, encode = requests[requests.label != "oos"], TextEncoder("pretrained").fit_transform
    U, tested = encode(requests[requests.label == "oos"].text[:400]), known[known.split == "val"]
    test, results = (encode(tested.text), tested.label), []
    for seed in range(min(draws, 3)):
        drawn = known[known.split == "train"].groupby("label").sample(10, random_state=seed)
        X, y = encode(drawn.text), drawn.label.to_numpy(str)
        fits = [
            lambda: UniversumSVCCV(universum="auto", random_state=seed).fit(X, y, X_universum=U),  # noqa: B023
            lambda: SVC(C=10).fit(X, y),  # noqa: B023
            lambda: LogisticRegression(C=100, max_iter=1000).fit(X, y),  # noqa: B023
        ]
        results.append([(seconds, model.score(*test)) for seconds, model in (timed(fit, 1) for fit in fits)])
    heading("model", "time", "accuracy")
    names = "the whole search", "one `SVC`, C = 10", "logistic regression, C = 100"
    for name, (seconds, accuracy) in zip(names, np.mean(results, axis=0), strict=True):
        row(name, duration(seconds), f"{accuracy:.1%}")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "rows.npz"), X=X, y=y, U=U)
        # A new process's own high-water mark, which unlike its rusage is not inherited from this one.
        script = (
            "import numpy, usvm; d = numpy.load('rows.npz'); "
            "usvm.UniversumSVCCV(universum='auto').fit(d['X'], d['y'], X_universum=d['U']); "
            "print(*(line for line in open('/proc/self/status') if 'VmHWM' in line))"
        )
        print("\nThe search's peak memory:", flush=True)
        subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)


def run(options):
    for name, measure in {"commands": commands, "tables": on_tables, "classes": many_classes}.items():
        if options.only in name:
            measure(options.draws)
            print()
