"""Every intent of two data sets, with the other training rows as the pile. docs/results/pile.md explains."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.common import duration, heading, row, shared, timed
from benchmarks.pile import shares
from usvm import UniversumSVCCV
from usvm.encoders import TextEncoder

DRAWS = 3


def measured(table, each, seed):
    """The accuracy of logistic regression, of usvm with no pile and with it, and the seconds of the last."""
    train, test = (
        table.query("split == 'train'").sample(frac=1, random_state=seed),
        table.query("split == 'test'"),
    )
    is_labelled = train.groupby("label").cumcount() < each
    X, y, pile = list(train.text[is_labelled]), train.label[is_labelled], list(train.text[~is_labelled])
    models = [make_pipeline(TextEncoder("pretrained"), LogisticRegression(C=100)).fit(X, y)]
    models.append(UniversumSVCCV(preprocessor="auto", random_state=0).fit(X, y))
    seconds, search = timed(
        lambda: UniversumSVCCV(preprocessor="auto", random_state=0).fit(X, y, X_unlabelled=pile), 1
    )
    return *(model.score(list(test.text), test.label) for model in [*models, search]), seconds


def run(options):
    heading("accuracy, %", "labels a class", "logistic", "usvm, no pile", "usvm with the pile", "its time")
    for data in "banking77", "clinc150":
        table = pd.read_csv(shared(f"{data}.csv")).query("label != 'oos'")
        for each in 5, 10:
            found = np.array([measured(table, each, seed) for seed in range(DRAWS)])
            row(data.upper(), each, *shares(found[:, :3].mean(axis=0)), duration(np.median(found[:, 3])))
