"""The time and memory of learning from a pile."""

import resource

import numpy as np

from benchmarks.common import duration, heading, mnist, row, timed
from usvm import OpenSetClassifier, UniversumSVCCV


def run(options):
    X, y = mnist().X_train / 255, mnist().y_train
    few = np.concatenate([np.flatnonzero(y == digit)[:5] for digit in range(6)])
    piles = {
        "a pile of 3,000": X[-3000:],
        "a pile of 100,000": np.vstack([X[10_000:], np.roll(X[10_000:], 1, 1)]),
    }
    UniversumSVCCV().fit(X[:300], y[:300])  # so that no time below includes compilation
    heading("MNIST", "time")
    row(
        "the search on 3,000 labelled rows",
        duration(timed(lambda: UniversumSVCCV().fit(X[:3000], y[:3000]), 1)[0]),
    )
    for name, pile in piles.items():
        for model in UniversumSVCCV(), OpenSetClassifier(reject_rate=0.1):
            seconds = timed(lambda model=model, pile=pile: model.fit(X[few], y[few], X_unlabelled=pile), 1)[0]
            row(f"`{type(model).__name__}`, 30 labels and {name}", duration(seconds))
    print(
        f"\nPeak memory, with the data: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB"
    )
