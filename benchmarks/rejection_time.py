"""The time that OpenSetClassifier adds to the search's."""

import numpy as np

from benchmarks.common import duration, heading, mnist, row, timed
from benchmarks.open_tasks import TASKS
from usvm import OpenSetClassifier, UniversumSVCCV


def cases():
    for name in "MNIST digits, 4 × 15", "ISOLET speech, 10 × 15", "BANKING77 text, 25 × 10":
        yield name, *TASKS[name].draw(0)[:3], TASKS[name].preprocessor
    X, y, U, _ = TASKS["Letter shapes M to Z, 4 × 15"].draw(0)
    yield 'Letter shapes, 4 × 15, `preprocessor="auto"`', X, y, U, "auto"
    X, y = mnist().X_train, mnist().y_train
    known = np.flatnonzero(y < 4)[:2000]
    yield "MNIST digits, 4 × 500", X[known] / 255, y[known], X[y >= 4] / 255, None


def run(options):
    heading("task, classes × rows", "Universum rows", "the search", "with rejection")
    for name, X, y, U, preprocessor in cases():
        if options.only not in name:
            continue
        search = UniversumSVCCV(universum="auto", preprocessor=preprocessor, random_state=0)
        seconds = [
            timed(lambda model=model, X=X, y=y, U=U: model.fit(X, y, X_universum=U), options.runs)[0]
            for model in (search, OpenSetClassifier(search, random_state=0))
        ]
        row(name, f"{len(U):,}", *map(duration, seconds))
