"""The default search in whole commands, and on many classes beside single fits of scikit-learn's."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from benchmarks.common import duration, heading, row, shared, timed
from usvm import UniversumSVCCV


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
    for name, measure in {"commands": commands, "classes": many_classes}.items():
        if options.only in name:
            measure(options.draws)
            print()
