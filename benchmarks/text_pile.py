"""Raw texts with a pile, and no options. docs/results/text-and-images.md explains."""

import json
import subprocess
import sys
import warnings
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression

from benchmarks.common import ROOT, checkout_environment, heading, row
from benchmarks.pile import shares, through
from benchmarks.pile_tasks import REPORTED_TEXTS
from usvm import OpenSetClassifier, encoders

MODELS = ["logistic", "TF-IDF alone", "MiniLM alone", "no names", "no pile", "default"]


def texts_of(task, seed):
    draw = task.draw(seed)
    return draw._replace(**{name: list(getattr(draw, name)) for name in ("X", "pile", "X_test", "strangers")})


def of_usvm(draw, has_pile=True, **parameters):
    """The error, and the strangers let through."""
    model = OpenSetClassifier(**{"preprocessor": "auto", "reject_rate": 0.1, "random_state": 0} | parameters)
    with warnings.catch_warnings(action="ignore"):
        model.fit(draw.X, draw.y, X_unlabelled=draw.pile if has_pile else None)
        error = 1 - model.estimator_.score(draw.X_test, draw.y_test)
        return error, through(*map(model.score_samples, (draw.X_test, draw.strangers)))


def of_logistic(draw):
    with warnings.catch_warnings(action="ignore"):
        X, *tested = map(
            encoders.TextEncoder("pretrained").fit_transform, (draw.X, draw.X_test, draw.strangers)
        )
    model = LogisticRegression(C=100).fit(X, draw.y)
    return 1 - model.score(tested[0], draw.y_test), through(
        *(model.predict_proba(rows).max(axis=1) for rows in tested)
    )


def of_all(draw):
    alone = [
        of_usvm(draw, preprocessor=encoders.TablePreprocessor(encoder=name))
        for name in ("tfidf", "pretrained")
    ]
    return [
        of_logistic(draw),
        *alone,
        of_usvm(draw, class_names=False),
        of_usvm(draw, has_pile=False),
        of_usvm(draw),
    ]


def measured(function, n_draws):
    """Tasks × draws × what the function gives."""
    draws = [texts_of(task, seed) for task in REPORTED_TEXTS.values() for seed in range(n_draws)]
    found = np.array(Parallel(-1)(map(delayed(function), draws)))
    return found.reshape(len(REPORTED_TEXTS), n_draws, *found.shape[1:])


def run(options):
    found, models = measured(of_all, options.draws), MODELS
    if options.baseline:
        line = [sys.executable, "-m", "benchmarks.text_pile", str(options.draws)]
        output = subprocess.check_output(line, env=checkout_environment(options.baseline), cwd=ROOT)
        found, models = np.insert(found, 0, json.loads(output), axis=2), ["baseline", *MODELS]
    for measure, title in enumerate(["error, %", "strangers let through, %"]):
        heading(title, *models, "default less the better encoding")
        for name, values in zip(REPORTED_TEXTS, found[..., measure], strict=True):
            alone = values[:, -5:-3]
            gaps = 100 * (values[:, -1] - alone[:, alone.mean(axis=0).argmin()])
            gap = f"{gaps.mean():+.1f} ± {gaps.std(ddof=1) / np.sqrt(len(gaps)):.1f}"
            row(name, *shares(values.mean(axis=0)), gap)
        row("mean", *shares(found[..., measure].mean(axis=(0, 1))), "")
        print()


if __name__ == "__main__":
    # For a release whose default was TF-IDF, and whose "auto" took no list of texts.
    print(
        json.dumps(measured(partial(of_usvm, preprocessor=encoders.TextEncoder()), int(sys.argv[1])).tolist())
    )
