"""The default search on many rows, classes or columns, beside one fit of the usual tool for each.

Every fit has a process of its own, for its peak memory.
"""

import json
import resource
import subprocess
import sys

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC, LinearSVC

from benchmarks.common import ROOT, duration, heading, row, shared, timed
from usvm import UniversumSVCCV
from usvm.encoders import TextEncoder


def requests():
    known = pd.read_csv(shared("clinc150.csv")).query("label != 'oos'")
    parts = [known[known.split == split] for split in ("train", "test")]
    encoder = TextEncoder("tfidf").fit(list(parts[0].text))
    return [(encoder.transform(list(part.text)), part.label.to_numpy(str)) for part in parts]


def gaussians():
    random, y = np.random.default_rng(0), np.arange(15_000) % 1000
    X = 0.28 * random.normal(size=(1000, 384))[y] + random.normal(size=(len(y), 384))
    return cut(X, y, 10_000)


def clusters():
    return cut(
        *make_classification(220_000, 20, n_informative=10, n_clusters_per_class=4, random_state=0), 200_000
    )


def wide():
    random, y = np.random.default_rng(0), np.arange(700) % 2
    X = random.normal(size=(700, 20_000))
    X[:, :200] += 0.5 * y[:, None]
    return cut(X, y, 500)


def cut(X, y, size):
    return (X[:size], y[:size]), (X[size:], y[size:])


def tuned_svc(X, y):
    """Tuned on a quarter of its rows."""
    grid = {"C": [1, 10, 100], "gamma": np.array([0.5, 1, 2, 4]) / X.var(axis=0).sum()}
    return SVC(**GridSearchCV(SVC(), grid, cv=3).fit(X[:5000], y[:5000]).best_params_).fit(
        X[:20_000], y[:20_000]
    )


SEARCH = {"usvm": UniversumSVCCV(universum="auto", random_state=0).fit}
TABLE = {
    'usvm, `preprocessor="auto"`': UniversumSVCCV(universum="auto", preprocessor="auto", random_state=0).fit
}
LOGISTIC = {"logistic regression, C = 100": LogisticRegression(C=100, max_iter=1000).fit}
TASKS = {
    "CLINC150, 15,000 texts as TF-IDF": (requests, SEARCH | {"`LinearSVC`": LinearSVC().fit}),
    "1,000 classes × 10 rows × 384": (gaussians, SEARCH | LOGISTIC),
    "200,000 rows × 20": (
        clusters,
        SEARCH
        | TABLE
        | {
            "`HistGradientBoostingClassifier`": HistGradientBoostingClassifier(random_state=0).fit,
            "tuned `SVC` on 20,000": tuned_svc,
        },
    ),
    "500 rows × 20,000": (wide, SEARCH | TABLE | LOGISTIC),
}


def run(options):
    heading("task", "model", "time", "peak memory", "error")
    for task, (_, models) in TASKS.items():
        for name in (name for name in models if options.only in f"{task} {name}"):
            command = [sys.executable, "-m", "benchmarks.large", task, name]
            seconds, memory, error = json.loads(subprocess.check_output(command, cwd=ROOT))
            row(task, name, duration(seconds), f"{memory / 1024:,.0f} MB", f"{error:.2%}")


if __name__ == "__main__":
    make, fits = TASKS[sys.argv[1]]
    train, test = make()
    seconds, model = timed(lambda: fits[sys.argv[2]](*train), 1)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps([seconds, memory, 1 - model.score(*test)]))
