"""Raw texts with a pile, and no options. docs/results/text-and-images.md explains."""

import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression

from benchmarks.common import heading, row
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


def run(options):
    draws = [texts_of(task, seed) for task in REPORTED_TEXTS.values() for seed in range(options.draws)]
    found = np.array(Parallel(-1)(map(delayed(of_all), draws)))
    found = found.reshape(len(REPORTED_TEXTS), options.draws, len(MODELS), 2)
    for measure, title in enumerate(["error, %", "strangers let through, %"]):
        heading(title, *MODELS, "default less the better encoding")
        for name, values in zip(REPORTED_TEXTS, found[..., measure], strict=True):
            alone = values[:, -5:-3]
            gaps = 100 * (values[:, -1] - alone[:, alone.mean(axis=0).argmin()])
            gap = f"{gaps.mean():+.1f} ± {gaps.std(ddof=1) / np.sqrt(len(gaps)):.1f}"
            row(name, *shares(values.mean(axis=0)), gap)
        row("mean", *shares(found[..., measure].mean(axis=(0, 1))), "")
        print()
