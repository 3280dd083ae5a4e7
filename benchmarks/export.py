"""From an unread export: learning from names alone, and `discover`. docs/results/labelling.md explains."""

import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.cluster import KMeans

from benchmarks import pile_tasks
from benchmarks.common import heading, row
from benchmarks.pile import RATE, shares, stacked, through
from benchmarks.pile_tasks import source
from benchmarks.traffic import given, is_text
from usvm import OpenSetClassifier, UniversumSVCCV, discover, suggest
from usvm._cli.jobs.discover import TYPICAL_ROWS
from usvm._learn.class_names import words_in
from usvm._learn.labelling.discovery import typical_places
from usvm.encoders import TextEncoder

MEMBERS, SUGGESTED = 0.15, 40  # the classes' share of a pile in which they are rare, and the useful rows
KINDS, PURE, ANSWERED = 10, 0.6, 20
NAMED = {
    True: ["CLINC150, even intents, 20", "A mattress shop's chatbot, 12", "20 Newsgroups, even groups, 5"],
    False: ["BANKING77, 20", "CLINC150, odd intents, 30", "A health shop's chatbot, 12"],
}
# The data, its classes, and the most rows of a class or a frequent kind in the pile.
WITH_KINDS = {
    True: {
        "CLINC150, even intents": ("raw requests clinc150 0", 15, 120),
        "EMNIST small letters": ("emnist lower", 6, 150),
    },
    False: {
        "BANKING77": ("raw requests banking77", 15, 120),
        "CLINC150, odd intents": ("raw requests clinc150 1", 15, 120),
        "EMNIST capitals": ("emnist upper", 6, 150),
        "ISOLET speech": ("isolet", 6, 60),
    },
}


def vectors(texts):
    return TextEncoder("pretrained").fit_transform(list(texts))


def from_names(task, seed):
    draw = task.draw(seed)
    classes = np.unique(draw.y)
    names = list(map(words_in, classes.tolist()))
    nearest = classes[(vectors(draw.X_test) @ vectors(names).T).argmax(axis=1)]
    search = UniversumSVCCV(preprocessor="auto", random_state=0).fit(
        names, classes, X_unlabelled=list(draw.pile)
    )
    known, others = np.flatnonzero(draw.is_known), np.flatnonzero(~draw.is_known)
    rare = np.append(known[: round(len(others) * MEMBERS / (1 - MEMBERS))], others)
    rows = suggest(names, classes, list(draw.pile[rare]), n=SUGGESTED, random_share=0, random_state=0)["row"]
    return {
        "error of the nearest name": np.mean(nearest != draw.y_test),
        "of usvm": 1 - search.score(list(draw.X_test), draw.y_test),
        "its mean doubt": 1 - search.predict_proba(list(draw.X_test)).max(axis=1).mean(),
        "suggested rows of the classes": draw.is_known[rare[rows]].mean(),
    }


def n_found(groups, labels, kinds):
    """The kinds that head a group which is pure enough."""
    heads = (pd.Series(labels[groups == group]).value_counts(normalize=True) for group in np.unique(groups))
    return len({own.index[0] for own in heads if own.iloc[0] >= PURE} & set(kinds))


def with_kinds(task, seed):
    """The pile has the classes, ten frequent kinds of strangers, and a few rows of each other label."""
    (name, n_classes, most), random = task, np.random.default_rng(seed)
    X, y = source(name)
    labels, order = random.permutation(np.unique(y)), random.permutation(len(y))
    members = [order[y[order] == label] for label in labels]
    sizes = random.integers(2, 12, len(labels))
    sizes[: n_classes + KINDS] = random.integers(most // 2, most, n_classes + KINDS)
    few = np.concatenate([rows[:5] for rows in members[:n_classes]])
    pile = random.permutation(
        np.concatenate([rows[5:][:size] for rows, size in zip(members, sizes, strict=True)])
    )
    preprocessor, kinds = "auto" if X.dtype == object else None, labels[n_classes:][:KINDS]
    rows = given(X[few]), y[few]
    found = discover(*rows, given(X[pile]), preprocessor=preprocessor, random_state=0)
    model = OpenSetClassifier(reject_rate=RATE, preprocessor=preprocessor, random_state=0)
    model.fit(*rows, X_unlabelled=given(X[pile]))
    rejected = pile[model.predict(given(X[pile])) == model.unknown_]
    groups = KMeans(KINDS, n_init=10, random_state=0).fit_predict(
        vectors(X[rejected]) if preprocessor else X[rejected]
    )
    return {
        "k-means on the rejected rows": n_found(groups, y[rejected], kinds) / 100,
        "discover": n_found(found["kind"].to_numpy(), y[pile[found["row"]]], kinds) / 100,
    }


def after_answers(task, seed):
    """A kind's typical rows all get its commonest answer, unless that is right for too few of them."""
    draw = task.draw(seed)
    preprocessor = "auto" if is_text(draw) else None
    found = discover(
        given(draw.X), draw.y, given(draw.pile), n=ANSWERED, preprocessor=preprocessor, random_state=0
    )
    truth = np.where(draw.is_known, draw.y_pile.astype(object), "none")
    answers = {}
    for _, rows in found.groupby("kind")["row"]:
        rows = rows.iloc[typical_places(len(rows), TYPICAL_ROWS)]
        if (counts := pd.Series(truth[rows]).value_counts(normalize=True)).iloc[0] >= PURE:
            answers |= dict.fromkeys(rows, counts.index[0])
    strangers = [row for row, answer in answers.items() if answer == "none"]
    known = [row for row in answers if row not in strangers]
    X = np.append(draw.X, draw.pile[known]) if is_text(draw) else stacked(draw.X, draw.pile[known])
    y = np.append(draw.y, np.array([answers[row] for row in known], draw.y.dtype))

    def let_through(X, y, **rows):
        model = OpenSetClassifier(reject_rate=RATE, preprocessor=preprocessor, random_state=0)
        model.fit(given(X), y, **{name: given(own) for name, own in rows.items() if own.shape[0]})
        return through(*(model.score_samples(given(own)) for own in (draw.X_test, draw.strangers)))

    return {
        "the raw pile": let_through(draw.X, draw.y, X_unlabelled=draw.pile),
        "after 20 answers": let_through(X, y, X_unlabelled=draw.pile, X_universum=draw.pile[strangers]),
        "a curated Universum": let_through(draw.X, draw.y, X_universum=draw.pile[~draw.is_known]),
    }


def quietly(function, *arguments):
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments)


def run(options):
    texts = pile_tasks.DESIGN_TEXTS if options.design else pile_tasks.REPORTED_TEXTS
    tables = [
        ("from names alone, %", from_names, {name: texts[name] for name in NAMED[options.design]}),
        ("kinds found, of 10", with_kinds, WITH_KINDS[options.design]),
        (
            "strangers let through, %",
            after_answers,
            pile_tasks.DESIGN if options.design else pile_tasks.REPORTED,
        ),
    ]
    for title, function, tasks in tables:
        if function.__name__ in options.skip:
            continue
        cases = [(name, seed) for name in tasks for seed in range(options.draws)]
        found = Parallel(-1)(delayed(quietly)(function, tasks[name], seed) for name, seed in cases)
        means = pd.DataFrame(found).groupby(np.array([name for name, _ in cases]), sort=False).mean()
        means.loc["mean"] = means.mean()
        heading(title, *means)
        for name, values in means.iterrows():
            row(name, *shares(values))
        print()
