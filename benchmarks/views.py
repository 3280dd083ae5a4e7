"""Texts with other columns beside them: the error with the columns that usvm chooses, and with all."""

import io
import json
from contextlib import chdir, redirect_stderr, redirect_stdout
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.common import heading, row, shared
from usvm._cli import main

N_CLASSES, N_TESTED = 8, 40  # the test rows are of each class


def noise(codes, random):
    """What a labelling tool adds."""
    size = len(codes)
    return {
        "lead_time": random.lognormal(size=size),
        "score": random.normal(size=size),
        "annotator": random.choice(["ann", "bob", "eve"], size),
        "channel": random.choice(["mail", "chat", "phone", "web", "app"], size),
    }


def queue(codes, random, share):
    """A category that names the class in this share of the rows, and is random in the others."""
    named = np.where(random.random(len(codes)) < share, codes, random.integers(N_CLASSES, size=len(codes)))
    return [f"queue {letter}" for letter in np.array(list("abcdefgh"))[named]]


SIDES = {
    "none": lambda codes, random: {},
    "noise": noise,
    "a weak category": lambda codes, random: {"queue": queue(codes, random, 0.3)},
    "a strong category among noise": lambda codes, random: (
        noise(codes, random) | {"queue": queue(codes, random, 0.8)}
    ),
    "a decisive number among noise": lambda codes, random: (
        noise(codes, random) | {"amount": 1000 * (codes + 0.15 * random.normal(size=len(codes)))}
    ),
    "20 weak numbers": lambda codes, random: {
        f"x{j}": 0.35 * random.normal(size=N_CLASSES)[codes] + random.normal(size=len(codes))
        for j in range(20)
    },
}


def draw(n_labels, side, seed):
    """The table to train on, and the one to test on."""
    table, random = pd.read_csv(shared("banking77.csv")), np.random.default_rng(seed)
    size, sizes = n_labels + N_TESTED, table["label"].value_counts().sort_index()
    names = random.choice(sizes.index[sizes >= 30 + N_TESTED], N_CLASSES, replace=False)
    rows = pd.concat(table[table["label"] == name].sample(size, random_state=seed) for name in names)
    rows = rows[["text", "label"]].assign(**SIDES[side](np.repeat(np.arange(N_CLASSES), size), random))
    is_trained = np.arange(len(rows)) % size < n_labels
    return rows[is_trained], rows[~is_trained]


def command(line):
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()):
        assert main(line.split()) == 0
    return output.getvalue()


def error_of(n_labels, side, seed, keeps_all):
    train, test = draw(n_labels, side, seed)
    extra = ",".join(train.columns[2:])
    with TemporaryDirectory() as folder, chdir(folder):
        train.to_csv("train.csv", index=False)
        test.to_csv("test.csv", index=False)
        command("train train.csv -o model.usvm" + (f" --keep {extra}" if keeps_all and extra else ""))
        return json.loads(command("predict model.usvm test.csv --json"))["error"]


def run(options):
    settings = [(n_labels, keeps_all) for n_labels in (5, 30) for keeps_all in (False, True)]
    heading("error, %", *(f"{n} labels, {'all columns' if keeps else 'default'}" for n, keeps in settings))
    for side in SIDES:
        errors = [[error_of(n, side, seed, keeps) for seed in range(options.draws)] for n, keeps in settings]
        row(side, *(f"{error:.1f}" for error in 100 * np.mean(errors, axis=1)))
