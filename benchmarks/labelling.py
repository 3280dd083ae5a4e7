"""What `suggest`, `check_labels` and `sensitivity` give. docs/results/labelling.md explains."""

import warnings

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import pile_tasks, table_tasks
from benchmarks.common import heading, row
from benchmarks.pile import RATE, shares, stacked, through
from usvm import OpenSetClassifier, UniversumSVCCV, check_labels, suggest
from usvm._learn.labelling.checking import STANDS_OUT

ROUNDS, FLIPPED = 2, 0.1


def quietly(function, *arguments):
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments)


def in_parallel(function, arguments):
    return np.array(Parallel(-1)(delayed(quietly)(function, *one) for one in arguments))


def labelled_by(choose, draw):
    """The labelled rows and the strangers, after as many more answers as there were labels."""
    taken = np.zeros(0, int)
    X, y, strangers = draw.X, draw.y, None
    for _ in range(ROUNDS):
        taken = np.append(taken, choose(X, y, strangers, taken, len(draw.y) // ROUNDS))
        known, others = taken[draw.is_known[taken]], taken[~draw.is_known[taken]]
        X, y = stacked(draw.X, draw.pile[known]), np.append(draw.y, draw.y_pile[known])
        strangers = draw.pile[others] if len(others) else None
    return X, y, strangers


def after_labelling(draw, seed):
    """For random rows and suggested ones: the test error, the strangers through, and the held-out error."""
    random = np.random.default_rng(seed)

    def at_random(X, y, strangers, taken, n):
        return random.choice(np.setdiff1d(np.arange(len(draw.y_pile)), taken), n, replace=False)

    def as_suggested(X, y, strangers, taken, n):
        chosen = suggest(X, y, draw.pile, X_universum=strangers, n=n, preprocessor=None, random_state=seed)
        return chosen["row"]

    found = []
    for choose in at_random, as_suggested:
        X, y, strangers = labelled_by(choose, draw)
        for pile in None, draw.pile:
            model = OpenSetClassifier(reject_rate=RATE, random_state=0)
            search = model.fit(X, y, X_universum=strangers, X_unlabelled=pile).estimator_
            known, others = map(model.score_samples, (draw.X_test, draw.strangers))
            held_out = search.cv_results_["mean_test_error"][search.best_index_]
            error = 1 - search.score(draw.X_test, draw.y_test)
            found.append([error, through(known, others), held_out])
    return np.array(found)[[0, 2, 1, 3]]


def suggestions(options, tasks=pile_tasks.REPORTED):
    found = {
        name: in_parallel(after_labelling, ((task.draw(seed), seed) for seed in range(options.draws))).mean(
            axis=0
        )
        for name, task in tasks.items()
        if options.only in name
    }
    found["mean"] = np.mean(list(found.values()), axis=0)
    ways = "random", "suggested", "random, with the pile", "suggested, with the pile"
    for measure, title in enumerate(["error", "strangers let through", "held-out error"]):
        heading(f"{title}, %", *ways)
        for name, values in found.items():
            row(name, *shares(values[:, measure]))
        print()


def finds_new_kind(draw, place):
    """Whether the first round has a class whose labels were removed, the odds of that, and its pile share."""
    kind, kept = draw.y[place], draw.y != draw.y[place]
    rows = suggest(draw.X[kept], draw.y[kept], draw.pile, n=len(draw.y) // ROUNDS, preprocessor=None)["row"]
    share = np.mean(draw.y_pile == kind)
    return kind in draw.y_pile[rows], 1 - (1 - share) ** len(rows), share


def new_kinds(options, tasks=pile_tasks.REPORTED):
    heading("a class with no label, %", "in the first round", "with random rows", "its share of the pile")
    for name, place in ("the pile's largest", -1), ("its smallest", 0):
        cases = ((task.draw(seed), place) for task in tasks.values() for seed in range(options.draws))
        row(name, *shares(in_parallel(finds_new_kind, cases).mean(axis=0)))


def logistic_for(X):
    """With the usual costs: 100 on rows of unit length, and 1 on standardised columns."""
    if not hasattr(X, "columns"):
        if sparse.issparse(X) or abs(X).max() < 0.9:
            return LogisticRegression(C=100)
        return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    return make_pipeline(columns, LogisticRegression(max_iter=1000))


def flips_found(X, y, seed):
    """The share of the flipped labels among as many at the top, for logistic regression and for usvm.

    Then the shares of all rows that stand out: right labels and flipped ones, and with none flipped.
    """
    random, (classes, y) = np.random.default_rng(seed), np.unique(y, return_inverse=True)
    flipped = random.permutation(len(y)) < round(FLIPPED * len(y))
    noisy = np.where(flipped, (y + random.integers(1, len(classes), len(y))) % len(classes), y)
    noisy = np.unique(noisy, return_inverse=True)[1]
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    own = cross_val_predict(logistic_for(X), X, noisy, cv=folds, method="predict_proba")[
        np.arange(len(y)), noisy
    ]
    table, clean = check_labels(X, noisy, random_state=seed), check_labels(X, y, random_state=seed)
    tops = [flipped[order[: flipped.sum()]].mean() for order in (own.argsort(), table["row"])]
    stands_out = flipped[table["row"][table["doubt"] > STANDS_OUT]]
    return *tops, *(np.sum(one) / len(y) for one in (stands_out, ~stands_out, clean["doubt"] > STANDS_OUT))


def checks(options, tables=table_tasks.REPORTED, tasks=pile_tasks.REPORTED):
    seeds, found = range(options.draws), {}
    for name in tables:
        drawn = ((*table_tasks.draw(*table_tasks.table(name), 400, seed)[0], seed) for seed in seeds)
        found[name] = in_parallel(flips_found, drawn).mean(axis=0)
    for name, task in tasks.items():
        found[name] = in_parallel(flips_found, ((*task.draw(seed, 20)[:2], seed) for seed in seeds)).mean(
            axis=0
        )
    values = list(found.values())
    found["mean of the tables"], found["mean of the others"] = (
        np.mean(part, axis=0) for part in (values[: len(tables)], values[len(tables) :])
    )
    heading("flipped labels at the top, %", "logistic", "usvm", "stand out: flipped", "right", "none flipped")
    for name, values in found.items():
        row(name, *shares(values))


def caught(name, size, asked, seed):
    """The second largest class against the rest: sensitivity, and whether the search warned."""
    X, y = table_tasks.table(name)
    train, (X_test, y_test) = table_tasks.draw(X, y == np.argsort(np.bincount(y))[-2], size, seed)
    search = UniversumSVCCV(
        universum="auto", preprocessor="auto", sensitivity=asked, positive=True, random_state=0
    )
    with warnings.catch_warnings(record=True, action="always") as warned:
        return search.fit(*train).predict(X_test)[y_test].mean(), bool(warned)


def sensitivities(options):
    heading(
        "asked, %", "rows", "mean real sensitivity", "fits with no warning", "their mean", "their deviation"
    )
    for asked, size in (0.8, 400), (0.9, 150), (0.9, 400), (0.95, 400):
        cases = ((name, size, asked, seed) for name in table_tasks.REPORTED for seed in range(options.draws))
        real, warned = in_parallel(caught, cases).T
        promised = real[warned == 0]
        row(
            f"{100 * asked:g}",
            size,
            *shares([real.mean(), 1 - warned.mean(), promised.mean(), promised.std()]),
        )


def run(options):
    for table in suggestions, new_kinds, checks, sensitivities:
        if table.__name__ not in options.skip:
            table(options)
            print()
