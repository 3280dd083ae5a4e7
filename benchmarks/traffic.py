"""Whether thresholds, confidences and counts hold on the traffic. docs/results/rejection.md explains."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import binomtest

from benchmarks import pile_tasks, traffic_tasks
from benchmarks.common import heading, mnist, row
from benchmarks.pile import RATE, shares, stacked
from usvm import OpenSetClassifier, suggest
from usvm._learn.prepare import prepare
from usvm._learn.settings import RejectionSettings, SearchSettings
from usvm._learn.task.candidates import real_candidates
from usvm._learn.task.examples import Examples
from usvm._learn.task.task import Task, pile_of
from usvm._learn.train import train

PILE, VALIDATION, FOR_AUTO, SHEET = 1000, 60, 100, 30  # rows


def is_text(draw):
    return draw.X.dtype == object


def given(rows):
    return list(rows) if rows.dtype == object else rows


def fitted(draw, rate=RATE, has_pile=True, n_validation=0):
    """The validation rows are the first of the pile."""
    model = OpenSetClassifier(
        reject_rate=rate, preprocessor="auto" if is_text(draw) else None, random_state=0
    )
    rows = {"X_unlabelled": given(draw.pile)} if has_pile else {}
    if n_validation:
        rows |= {"X_val": given(draw.pile[:n_validation]), "y_val": draw.y_pile[:n_validation]}
    return model.fit(given(draw.X), draw.y, **rows)._model, model


def after_a_sheet(draw, seed):
    """The models without the pile and with it, as `train` fits them to the labelled rows and a sheet."""
    preprocessor = "auto" if is_text(draw) else None
    sheet = suggest(
        given(draw.X), draw.y, given(draw.pile), n=SHEET, preprocessor=preprocessor, random_state=seed
    )
    known, others = sheet[draw.is_known[sheet.row]], sheet[~draw.is_known[sheet.row]]
    X = np.append(draw.X, draw.pile[known.row]) if is_text(draw) else stacked(draw.X, draw.pile[known.row])
    labelled = Examples.labelled("X", given(X), np.append(draw.y, draw.y_pile[known.row]))
    labelled = replace(labelled, picked=np.append([None] * len(draw.y), known.picked))
    candidates = real_candidates(given(draw.pile[others.row]) if len(others) else None)
    candidates = candidates.mapped(lambda pool: replace(pool, picked=others.picked.to_numpy(object)))
    settings = SearchSettings(universum="auto", random_state=0), RejectionSettings(RATE, random_state=0)
    return [
        train(prepare(Task.of(labelled, candidates, pile=pile), preprocessor), *settings).model
        for pile in (None, pile_of(given(draw.pile)))
    ]


def rates_of(model, draw):
    known, strangers = (model.answer(given(rows)) for rows in (draw.X_test, draw.strangers))
    (low, high), lost = model.rule.rejection.interval, known.rejected.mean()
    accuracy = np.mean(model.classes[known.best] == draw.y_test)
    return {
        "lost": lost,
        "off by": abs(lost - RATE),
        "let through": 1 - strangers.rejected.mean(),
        "inside the interval": low <= lost <= high,
        "its width": high - low,
        "confidence less accuracy": known.probabilities.max(axis=1).mean() - accuracy,
    }


def counts_of(model, draw):
    """Shares of the pile, beside those that Wilson's interval gives from the validation rows alone."""
    counts, size = model.unlabelled_counts_, len(draw.y_pile)
    codes = np.where(draw.is_known, pd.Index(model.classes_).get_indexer(draw.y_pile), len(model.classes_))
    truth, sample = (np.bincount(own, minlength=len(counts)) for own in (codes, codes[:VALIDATION]))
    alone = [np.ptp(binomtest(count, VALIDATION).proportion_ci(method="wilson")) for count in sample]
    answers = model.predict(given(draw.pile))
    answered = np.array([np.sum(answers == answer) for answer in counts.index])
    return {
        "inside the interval": np.mean((counts.low <= truth) & (truth <= counts.high)),
        "its width": np.mean(counts.high - counts.low) / size,
        "that of the sample alone": np.mean(alone),
        "miscounted": np.abs(counts.estimate - truth).sum() / 2 / size,
        "by the sample alone": np.abs(sample / VALIDATION - truth / size).sum() / 2,
        "by the answers alone": np.abs(answered - truth).sum() / 2 / size,
    }


def in_each_setting(draw, seed):
    validated = fitted(draw, n_validation=VALIDATION)
    models = {"no pile": fitted(draw, has_pile=False)[0], "a pile": fitted(draw)[0]}
    models["a pile and 60 validation rows"] = validated[0]
    models |= zip(["a sheet, no pile", "a sheet and a pile"], after_a_sheet(draw, seed), strict=True)
    found = [{"table": "rates", "setting": name} | rates_of(model, draw) for name, model in models.items()]
    return [*found, {"table": "counts", "setting": ""} | counts_of(validated[1], draw)]


def with_auto(draw, seed):
    """Mistakes are known rows lost and strangers let through. Each draw has one share of strangers."""
    share = (0.2, 0.5, 0.85)[seed % 3]
    known, others = np.flatnonzero(draw.is_known), np.flatnonzero(~draw.is_known)
    size = min(len(known) / (1 - share), len(others) / share)
    kept = np.sort(np.append(known[: round(size * (1 - share))], others[: round(size * share)]))
    kept = np.random.default_rng(seed).permutation(kept)
    draw = draw._replace(pile=draw.pile[kept], y_pile=draw.y_pile[kept], is_known=draw.is_known[kept])
    found = {}
    for count in FOR_AUTO, 0:
        model = fitted(draw, "auto", n_validation=count)[1]
        scores = [model.score_samples(given(rows)) for rows in (draw.X_test, draw.strangers)]
        thresholds = np.concatenate([[model.threshold_, np.inf], *scores])[:, None]
        mistakes = (1 - share) * np.mean(scores[0] < thresholds, 1) + share * np.mean(
            scores[1] >= thresholds, 1
        )
        found |= {
            f"auto, {count} validation rows": mistakes[0],
            f"best in hindsight, {count}": mistakes.min(),
        }
    return [{"table": "auto", "setting": f"{share:.0%} strangers"} | found]


def of_task(task, seed, kind, name):
    with warnings.catch_warnings(action="ignore"):
        draw = task.draw(seed)
        found = in_each_setting(draw, seed) + with_auto(draw, seed)
    return [{"kind": kind, "task": name} | own for own in found]


def rare_class(seed, digits):
    """400 and 25 rows of two similar digits: the shares lost of the common one and of the rare one."""
    data, random = mnist(), np.random.default_rng(seed)
    members = [random.permutation(np.flatnonzero(data.y_train == digit)) for digit in digits]
    rows = np.append(members[0][:400], members[1][:25])
    with warnings.catch_warnings(action="ignore"):
        model = OpenSetClassifier(reject_rate=RATE, random_state=0).fit(
            data.X_train[rows] / 255, data.y_train[rows]
        )
    return [np.mean(model.predict(data.X_test[data.y_test == digit] / 255) == -1) for digit in digits]


def show(title, results, by):
    means = results.dropna(axis=1).drop(columns="table").groupby(by, sort=False).mean(numeric_only=True)
    heading(title, *means)
    for names, values in means.iterrows():
        row(", ".join(filter(None, names)), *shares(values))
    print()


def run(options):
    lists = "DESIGN" if options.design else "REPORTED"
    steady = {
        name: replace(task, pile=min(task.pile, PILE)) for name, task in getattr(pile_tasks, lists).items()
    }
    drifting = getattr(traffic_tasks, lists)
    cases = [
        (task, seed, kind, name)
        for kind, tasks, n_draws in (
            ("no drift", steady, options.draws),
            ("drift", drifting, 2 * options.draws),
        )
        for name, task in tasks.items()
        for seed in range(n_draws)
        if options.only in name
    ]
    found = [own for part in Parallel(-1)(delayed(of_task)(*case) for case in cases) for own in part]
    rates, counts, auto = (
        pd.DataFrame([own for own in found if own["table"] == table]) for table in ("rates", "counts", "auto")
    )
    show("asked 10%, in %", rates, ["kind", "setting"])
    show(
        "asked 10%, in %",
        rates.query("kind == 'drift' and setting.str.startswith('a pile')"),
        ["task", "setting"],
    )
    show("with a pile, in %", rates.query("kind == 'no drift' and setting == 'a pile'"), ["task", "setting"])
    show("counts, in %", counts, ["kind", "setting"])
    show("mistakes, in % of the traffic", auto, ["kind", "setting"])
    heading("asked 10%, lost in %", "of 400 rows' class", "of 25 rows' class")
    for digits in [(3, 5)] if options.design else [(4, 9), (7, 1), (8, 3)]:
        lost = Parallel(-1)(delayed(rare_class)(seed, digits) for seed in range(2 * options.draws))
        row("{} and {}".format(*digits), *shares(np.mean(lost, axis=0)))
