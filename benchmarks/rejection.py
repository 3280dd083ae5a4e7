"""How many rows of no class OpenSetClassifier lets through, beside an "other" class; and its real rate."""

import warnings

import numpy as np
from sklearn.base import clone
from sklearn.decomposition import KernelPCA
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from benchmarks.common import heading, row
from benchmarks.open_tasks import TASKS
from usvm import OpenSetClassifier

RATES = 0.05, 0.1


def ours(X, y, U, preprocessor=None, rate=0.1):
    """What names the class has no part in the score, so the quickest classifier does."""
    model = OpenSetClassifier(DummyClassifier(), reject_rate=rate, preprocessor=preprocessor, random_state=0)
    return model.fit(X, y, X_universum=U)


def rivals(train, y, tests):
    """Scores by name. The Universum is the last class, and C and γ are tuned by cross-validation."""
    distances = euclidean_distances(train, squared=True)
    scale = distances.mean()
    tried = {
        width: GridSearchCV(SVC(kernel="precomputed"), {"C": [1, 10, 100]}, cv=3, refit=False).fit(
            np.exp(-width * distances / scale), y
        )
        for width in (0.5, 1, 2, 4)
    }
    width = max(tried, key=lambda width: tried[width].best_score_)
    svc = SVC(kernel="precomputed", random_state=0, **tried[width].best_params_)
    K = np.exp(-width * distances / scale)
    K_test = np.exp(-width * np.vstack([euclidean_distances(X, train, squared=True) for X in tests]) / scale)
    by_svc = clone(svc).set_params(probability=True).fit(K, y).predict_proba(K_test)
    each = OneVsRestClassifier(svc).fit(K, y).decision_function(K_test)
    # A rotation to at most as many columns as rows, which changes no linear model and is quicker for text.
    rotation = KernelPCA(remove_zero_eig=True)
    logistic = GridSearchCV(LogisticRegression(max_iter=300), {"C": np.array([10, 100, 1000])}, cv=3)
    logistic.fit(rotation.fit_transform(train) / scale**0.5, y)
    by_logistic = logistic.predict_proba(np.vstack([rotation.transform(X) for X in tests]) / scale**0.5)
    return {
        ("SVC", "best class"): by_svc[:, :-1].max(axis=1),
        ("SVC", "not other"): -by_svc[:, -1],
        ("SVC", "one against the rest"): -each if each.ndim == 1 else each[:, :-1].max(axis=1),
        ("logistic", "best class"): by_logistic[:, :-1].max(axis=1),
        ("logistic", "not other"): -by_logistic[:, -1],
    }


def let_through(task, seed):
    """By each score, the shares of seen and of unseen kinds that pass when 90% of known rows do."""
    X, y, U, tests = task.draw(seed)
    rows = np.concatenate([X, U])
    if task.preprocessor is not None:
        encode = task.preprocessor.fit(X).transform
        rows, tests = encode(rows), list(map(encode, tests))
    codes = np.append(np.unique(y, return_inverse=True)[1], np.full(len(U), task.classes))
    with warnings.catch_warnings(action="ignore"):
        scores = rivals(rows, codes, tests)
    for name, universum in (("with", rows[len(y) :]), ("without", None)):
        model = ours(rows[: len(y)], y, universum)
        scores["ours", name] = np.concatenate(list(map(model.score_samples, tests)))
    shares = {}
    for name, values in scores.items():
        known, *outside = np.split(values, np.cumsum([rows.shape[0] for rows in tests[:2]]))
        shares[name] = [100 * np.mean(part >= np.quantile(known, 0.1)) for part in outside]
    return shares


def real_rates(task, seed):
    """The share of known rows turned away at each asked rate, and whether the last is in its interval."""
    X, y, U, (known, _, _) = task.draw(seed)
    models = [ours(X, y, U, task.preprocessor, rate) for rate in RATES]
    scores = models[0].score_samples(known)
    shares = [np.mean(scores < model.threshold_) for model in models]
    low, high = models[-1].reject_interval_
    return 100 * np.array([*shares, low <= shares[-1] <= high])


def run(options):
    tasks = {name: task for name, task in TASKS.items() if options.only in name}
    heading(
        "task, classes × rows",
        *(
            "new kinds: logistic",
            "SVC",
            "SVC, one against the rest",
            "best of those",
            "no Universum",
            "with it",
        ),
        *("seen kinds: best rival", "no Universum", "with it"),
    )
    lines = []
    for name, task in tasks.items():
        draws = [let_through(task, seed) for seed in range(options.draws)]
        means = {key: np.mean([draw[key] for draw in draws], axis=0) for key in draws[0]}
        # A rival with two scores gets the better one, as judged on the test rows.
        others = [
            np.minimum(means["logistic", "best class"], means["logistic", "not other"]),
            np.minimum(means["SVC", "best class"], means["SVC", "not other"]),
            means["SVC", "one against the rest"],
        ]
        seen, unseen = np.transpose(
            [*others, np.min(others, axis=0), means["ours", "without"], means["ours", "with"]]
        )
        lines.append([*unseen, *seen[3:]])
        row(name, *(f"{share:.1f}%" for share in lines[-1]))
    row("mean", *(f"{share:.1f}%" for share in np.mean(lines, axis=0)))
    print()
    heading("task, classes × rows", "asked 5%", "asked 10%", "draws within the interval")
    for name, task in tasks.items():
        draws = [real_rates(task, seed) for seed in range(4 * options.draws)]
        means, errors = np.mean(draws, axis=0), np.std(draws, axis=0, ddof=1) / np.sqrt(len(draws))
        row(name, *(f"{means[at]:.1f}% ± {errors[at]:.1f}" for at in (0, 1)), f"{means[2]:.0f}%")
