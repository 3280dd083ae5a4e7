"""The default search on many classes, beside single fits of scikit-learn's."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from benchmarks.common import duration, heading, row, shared, timed
from usvm import UniversumSVCCV
from usvm.encoders import TextEncoder


def run(options):
    """CLINC150's 150 intents as sentence vectors, 10 rows each, tested on its validation rows."""
    requests = pd.read_csv(shared("clinc150.csv"))
    known, encode = requests[requests.label != "oos"], TextEncoder("pretrained").fit_transform
    U, tested = encode(requests[requests.label == "oos"].text[:400]), known[known.split == "val"]
    test, results = (encode(tested.text), tested.label), []
    for seed in range(min(options.draws, 3)):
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
