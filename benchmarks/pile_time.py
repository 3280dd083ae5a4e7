"""The time and memory of learning from a pile of vectors."""

import resource
import subprocess
import sys

import numpy as np

from benchmarks.common import ROOT, checkout_environment, duration, heading, mnist, row, timed
from usvm import OpenSetClassifier

SIZES = 2000, 3000, 20_000, 50_000


def on_vectors(size, runs):
    """The seconds, and the peak memory of this process."""
    X, y = mnist().X_train, mnist().y_train
    few = np.concatenate([np.flatnonzero(y == digit)[:5] for digit in range(6)])
    labelled, pile, model = X[few] / 255, X[-size:] / 255, OpenSetClassifier(reject_rate=0.1)
    model.fit(labelled, y[few], X_unlabelled=pile[:100])  # so that the time includes no import
    seconds = timed(lambda: model.fit(labelled, y[few], X_unlabelled=pile), runs)[0]
    return f"{duration(seconds)} | {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB"


def run(options):
    checkouts = [ROOT, options.baseline] if options.baseline else [ROOT]
    heading(
        "rows in the pile", *["time", "memory", "baseline's time", "baseline's memory"][: 2 * len(checkouts)]
    )
    for size in SIZES:
        line = [sys.executable, "-m", "benchmarks.pile_time", str(size), str(options.runs)]
        outputs = (
            subprocess.check_output(line, env=checkout_environment(own), cwd=ROOT, text=True)
            for own in checkouts
        )
        row(f"{size:,}", *map(str.strip, outputs))


if __name__ == "__main__":
    print(on_vectors(*map(int, sys.argv[1:])))
