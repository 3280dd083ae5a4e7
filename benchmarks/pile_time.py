"""The time and memory of learning from a pile: from vectors, and from raw texts through the commands."""

import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.common import ROOT, checkout_environment, duration, heading, mnist, row, timed
from benchmarks.pile_tasks import REPORTED_TEXTS
from usvm import OpenSetClassifier

SIZES = 2000, 3000, 20_000, 50_000
COMMANDS = (
    "train few.csv --unlabelled pile.csv --reject-rate 0.1 -o model",
    "predict model pile.csv -o usvm.csv",
)
SCRIPT = """
import pandas as pd
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression

few, pile = pd.read_csv("few.csv"), pd.read_csv("pile.csv")
encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", local_files_only=True)
model = LogisticRegression(C=100).fit(encoder.encode(list(few.text)), few.label)
chances = model.predict_proba(encoder.encode(list(pile.text)))
pile.assign(label=model.classes_[chances.argmax(axis=1)], chance=chances.max(axis=1)).to_csv("script.csv")
"""


def on_vectors(size, runs):
    """The seconds, and the peak memory of this process."""
    X, y = mnist().X_train, mnist().y_train
    few = np.concatenate([np.flatnonzero(y == digit)[:5] for digit in range(6)])
    labelled, pile, model = X[few] / 255, X[-size:] / 255, OpenSetClassifier(reject_rate=0.1)
    model.fit(labelled, y[few], X_unlabelled=pile[:100])  # so that the time includes no import
    seconds = timed(lambda: model.fit(labelled, y[few], X_unlabelled=pile), runs)[0]
    return f"{duration(seconds)} | {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB"


def on_texts(runs):
    """The seconds of usvm's two commands with an empty cache, and of the script."""
    draw = REPORTED_TEXTS["CLINC150, odd intents, 30"].draw(0)
    with TemporaryDirectory() as folder:
        pd.DataFrame({"text": draw.X, "label": draw.y}).to_csv(Path(folder, "few.csv"), index=False)
        pd.DataFrame({"text": draw.pile}).to_csv(Path(folder, "pile.csv"), index=False)

        def python(*lines):
            with TemporaryDirectory() as cache:
                environment = os.environ | {"USVM_CACHE": cache}
                for line in lines:
                    subprocess.run(
                        [sys.executable, *line], cwd=folder, env=environment, check=True, capture_output=True
                    )

        commands = [["-m", "usvm", *command.split()] for command in COMMANDS]
        return [timed(lambda lines=lines: python(*lines), runs)[0] for lines in (commands, [["-c", SCRIPT]])]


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
    print()
    heading("`train`, then `predict`", "sentence-transformers and logistic regression")
    row(*map(duration, on_texts(options.runs)))


if __name__ == "__main__":
    print(on_vectors(*map(int, sys.argv[1:])))
