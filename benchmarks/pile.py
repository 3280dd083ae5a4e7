"""What a pile gives, beside scikit-learn's semi-supervised tools. docs/results/pile.md explains."""

import warnings

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

from benchmarks.common import heading, row
from benchmarks.pile_tasks import REPORTED
from usvm import OpenSetClassifier

RATE = 0.1
RIVALS = ["logistic", "self-training", "label spreading"]


def stacked(X, pile):
    return sparse.vstack([X, pile], format="csr") if sparse.issparse(X) else np.vstack([X, pile])


def through(known, strangers):
    """The share of strangers that pass when exactly 90% of the known rows do. Ties are drawn by lot."""
    random = np.random.default_rng(0)
    known, strangers = (one + 1e-12 * random.random(len(one)) for one in (known, strangers))
    return np.mean(strangers >= np.quantile(known, RATE))


def of_usvm(draw, **rows):
    """The error, the strangers let through, the real rate, and the error of the estimated share."""
    with warnings.catch_warnings(action="ignore"):
        model = OpenSetClassifier(reject_rate=RATE, random_state=0).fit(draw.X, draw.y, **rows)
    known, strangers = map(model.score_samples, (draw.X_test, draw.strangers))
    error = 1 - model.estimator_.score(draw.X_test, draw.y_test)
    miss = (model.unlabelled_share_ or 0) - draw.is_known.mean()
    return error, through(known, strangers), np.mean(known < model.threshold_), miss


def of_rivals(draw):
    """Each one's error and strangers let through, by its best class's probability."""
    classes, y = np.unique(draw.y, return_inverse=True)
    sets = draw.X, draw.pile, draw.X_test, draw.strangers
    if not sparse.issparse(draw.X):  # to rows of about unit length, for which C = 100 is a good cost
        centre = draw.pile.mean(axis=0)
        sets = [(rows - centre) / np.linalg.norm(draw.pile - centre, axis=1).mean() for rows in sets]
    X, pile, X_test, strangers = [normalize(rows) for rows in sets] if sparse.issparse(draw.X) else sets
    logistic, both = LogisticRegression(C=100), (stacked(X, pile), np.append(y, np.full(pile.shape[0], -1)))
    found = []
    with warnings.catch_warnings(action="ignore"):
        for model in (
            logistic.fit(X, y),
            SelfTrainingClassifier(logistic).fit(*both),
            LabelSpreading("knn", n_neighbors=10, alpha=0.8, max_iter=100).fit(*both),
        ):
            known, others = (np.nan_to_num(model.predict_proba(rows)) for rows in (X_test, strangers))
            error = np.mean(classes[known.argmax(axis=1)] != draw.y_test)
            found.append((error, through(known.max(axis=1), others.max(axis=1)), np.nan, np.nan))
    return found


def mixed(draw):
    curated = of_usvm(draw, X_universum=draw.pile[~draw.is_known])
    return [*of_rivals(draw), of_usvm(draw), of_usvm(draw, X_unlabelled=draw.pile), curated]


def with_and_without(draw):
    return [of_usvm(draw), of_usvm(draw, X_unlabelled=draw.pile)]


def odd(draw):
    """With no pile, and with one of strangers, of known rows, of noise, and mostly of one class."""
    random, noise = np.random.default_rng(0), draw.pile[:1000].copy()
    if sparse.issparse(noise):
        noise.indices = random.permutation(noise.indices)
        noise.has_canonical_format = noise.has_sorted_indices = False
    else:
        noise = random.permuted(noise, axis=0)
    labels, sizes = np.unique(draw.y_pile[draw.is_known], return_counts=True)
    is_one_sided = (draw.y_pile == labels[sizes.argmax()]) | (np.arange(len(draw.y_pile)) % 25 == 0)
    piles = draw.pile[~draw.is_known], draw.pile[draw.is_known], noise, draw.pile[is_one_sided]
    return [of_usvm(draw), *(of_usvm(draw, X_unlabelled=pile) for pile in piles)]


def measured(function, options, each=5, draws=None):
    """For each task its name, and draws × models × measures."""
    for name, task in REPORTED.items():
        if options.only in name:
            drawn = (task.draw(seed, each) for seed in range(draws or options.draws))
            yield name, np.array(Parallel(-1)(map(delayed(function), drawn)))


def shares(values):
    return [f"{100 * value:.1f}" for value in values]


def main_tables(options):
    found = {name: values.mean(axis=0) for name, values in measured(mixed, options)}
    found["mean"] = np.mean(list(found.values()), axis=0)
    for measure, title in enumerate(["error, %", "strangers let through, %"]):
        heading(title, *RIVALS, "usvm, no pile", "usvm with the pile", "usvm, given its strangers")
        for name, values in found.items():
            row(name, *shares(values[:, measure]))
        print()
    heading("asked 10%", "real rate, no pile", "with the pile", "estimated share less the true one")
    for name, values in found.items():
        row(name, *shares(values[3:5, 2]), f"{100 * values[4, 3]:+.1f}")


def other_piles(options):
    heading("mean of the tasks, %", "error, no pile", "with it", "strangers let through, no pile", "with it")
    draws = max(options.draws // 3, 2)
    for each in 10, 20:
        mean = np.mean([one for _, one in measured(with_and_without, options, each, draws)], axis=(0, 1))
        row(f"{each} labels a class", *shares(mean[:, :2].T.ravel()))
    mean = np.mean([one for _, one in measured(odd, options, 5, draws)], axis=(0, 1))
    for place, name in enumerate(["only strangers", "only known rows", "noise", "mostly one class"], 1):
        row(f"5 labels, a pile of {name}", *shares(mean[[0, place], :2].T.ravel()))


def run(options):
    for table in main_tables, other_piles:
        table(options)
        print()
