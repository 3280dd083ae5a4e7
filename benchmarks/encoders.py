"""Raw texts and images by the commands alone, beside linear models on the same vectors.

Each draw writes its own files. The first run encodes everything; later ones find the vectors in the cache.
"""

import io
import json
import os
import shutil
import sys
import tempfile
import zipfile
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from benchmarks.common import heading, mean_and_error, row
from usvm._cli import main
from usvm.encoders import ImageEncoder, TextEncoder

DRAWS = range(5)
MPNET = "sentence-transformers/all-mpnet-base-v2"


def usvm(*arguments):
    """Run a command in this process, which spares its imports, and return what it prints."""
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()) as notes:
        status = main(list(map(str, arguments)))
    if status:
        sys.exit(notes.getvalue())
    return output.getvalue()


@cache
def requests(name):
    return pd.read_csv(Path(os.environ["USVM_DATA"], f"{name}.csv"))


def draw_requests(name, seed):
    """Ten training rows of each intent, and the official test rows."""
    known = requests(name).query("label != 'oos'")
    train = known.query("split == 'train'").groupby("label").sample(10, random_state=seed)
    return train[["text", "label"]], known.query("split == 'test'")[["text", "label"]]


def write_requests(name, seed, folder):
    """The paths to train and to test on, each with its items and labels."""
    parts = []
    for part, rows in zip(("train", "test"), draw_requests(name, seed), strict=True):
        rows.to_csv(folder / f"{part}.csv", index=False)
        parts.append((folder / f"{part}.csv", list(rows.text), list(rows.label)))
    return parts


def write_photographs(name, seed, folder):
    """Twenty images of each class to train on, and the other 130 to test on."""
    with zipfile.ZipFile(Path(os.environ["USVM_DATA"], f"{name}.zip")) as archive:
        files = pd.Series(sorted(archive.namelist()))
        train = files.groupby(files.str.split("/").str[0]).sample(20, random_state=seed)
        parts = []
        for part, names in ("train", train), ("test", files.drop(train.index)):
            shutil.rmtree(folder / part, ignore_errors=True)
            paths = [Path(archive.extract(one, folder / part)) for one in names]
            parts.append((folder / part, paths, [path.parent.name for path in paths]))
    return parts


def accuracies(write, name, encoder, seed, folder):
    (train, items, y), (test, test_items, y_test) = write(name, seed, folder)
    usvm("train", train, "--encoder", encoder.model, "--class-names", "none", "-o", folder / "model.usvm")
    ours = 1 - json.loads(usvm("predict", folder / "model.usvm", test, "--json"))["error"]
    X, X_test = encoder.fit_transform(items), encoder.transform(test_items)
    linear_svc = LinearSVC(random_state=0).fit(X, y).score(X_test, y_test)
    if encoder.model == "tfidf":
        X, X_test = in_training_span(X, X_test)
    return ours, LogisticRegression(C=100, max_iter=1000).fit(X, y).score(X_test, y_test), linear_svc


def in_training_span(X, X_test):
    """Fewer columns, by a rotation, which leaves a logistic regression the same but far quicker."""
    gram = (X @ X.T).toarray()
    values, vectors = np.linalg.eigh(gram)
    basis = vectors[:, values > 1e-9] / np.sqrt(values[values > 1e-9])
    return gram @ basis, (X_test @ X.T).toarray() @ basis


def out_of_scope(encoder, seed, folder):
    """Accuracy in scope, where a rejection is a mistake, and the share of out-of-scope rows rejected."""
    (train, _, _), (test, _, y_test) = write_requests("clinc150", seed, folder)
    others = requests("clinc150").query("label == 'oos'")
    given, strangers = others.query("split != 'test'").text, others.query("split == 'test'").text
    for name, texts in ("universum.txt", given), ("strangers.txt", strangers):
        (folder / name).write_text("\n".join(texts), encoding="utf-8")
    flags = ["--encoder", encoder.model, "--reject-rate", 0.05, "--unknown", "oos"]
    flags += ["--universum", folder / "universum.txt", "--class-names", "none"]
    usvm("train", train, *flags, "-o", folder / "model.usvm")
    answers = []
    for path in test, folder / "strangers.txt":
        usvm("predict", folder / "model.usvm", path, "-o", folder / "answers.csv")
        answers.append(pd.read_csv(folder / "answers.csv")["label"].to_numpy())
    return np.mean(answers[0] == "oos"), np.mean(answers[0] == np.array(y_test)), np.mean(answers[1] == "oos")


def run(options):
    texts = [TextEncoder(model) for model in ("tfidf", "pretrained", MPNET)]
    tasks = [(write_requests, name, encoder) for encoder in texts for name in ("banking77", "clinc150")]
    tasks += [(write_photographs, "cifar10", ImageEncoder(model)) for model in ("pixels", "pretrained")]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        heading("data", "encoder", "usvm", "logistic regression", "`LinearSVC`")
        for write, name, encoder in tasks:
            if options.only in f"{name} {encoder.model}":
                results = [accuracies(write, name, encoder, seed, folder) for seed in DRAWS]
                row(name, encoder.model, *map(mean_and_error, np.transpose(results)))
        print()
        heading("encoder", "in scope, rejected", "in scope, right", "out of scope, rejected")
        for encoder in texts[:2]:
            if options.only in f"oos {encoder.model}":
                results = [out_of_scope(encoder, seed, folder) for seed in DRAWS]
                row(encoder.model, *map(mean_and_error, np.transpose(results)))
