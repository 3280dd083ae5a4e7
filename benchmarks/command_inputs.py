"""The files of the `commands` benchmark: labelled rows and a pile, of a usual size times `scale`."""

import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse
from scipy.io.arff import loadarff

from benchmarks.common import mnist, shared

WORDS = 400  # of a long text


def split(table, classes, n_labelled, n_pile):
    """Labelled rows of the classes, and a pile from all the other rows."""
    table = table.sample(frac=1, random_state=0)
    labelled = table[table.label.isin(classes)][:n_labelled]
    return labelled, table.drop(labelled.index)[:n_pile].drop(columns="label")


def letters(scale):
    table = pd.read_csv(shared("tables/letterdata.csv")).rename(columns={"letter": "label"})
    return split(table, list("ABCDEFGH"), 400 * scale, 1500 * scale)


def all_letters(_):
    table = pd.read_csv(shared("tables/letterdata.csv")).rename(columns={"letter": "label"})
    return table, table.drop(columns="label")


def loans(_):
    table = pd.DataFrame(loadarff(shared("tables/credit.g.arff"))[0]).rename(columns={"class": "label"})
    table = table.map(lambda cell: cell.decode().strip("'") if isinstance(cell, bytes) else cell)
    return split(table, ["good", "bad"], 400, 600)


def many_categories(_):
    random = np.random.default_rng(0)
    codes, numbers = random.integers(500, size=(2, 3000)), random.normal(size=(3000, 6))
    effects = random.normal(size=500)[codes].sum(axis=0) + numbers[:, 0] + numbers[:, 1] * numbers[:, 2]
    table = pd.DataFrame(numbers.round(3), columns=list("abcdef")).assign(
        shop=[f"shop {code}" for code in codes[0]],
        product=[f"product {code}" for code in codes[1]],
        label=np.where(effects > 0, "kept", "returned"),
    )
    return split(table, ["kept", "returned"], 1500, 1500)


def requests(scale):
    table = pd.read_csv(shared("clinc150.csv"))[["text", "label"]]
    return split(table, sorted(set(table.label) - {"oos"})[::3], 500 * scale, 1500 * scale)


def posts(scale):
    """Each newsgroup's words, post after post, are cut into texts of equal length."""
    counts, arrays = sparse.load_npz(shared("newsgroups20.npz")), np.load(shared("newsgroups20.npz"))
    vocabulary, y, random, texts = arrays["vocabulary"], arrays["y"], np.random.default_rng(0), []
    for code, group in enumerate(arrays["groups"]):
        own = [random.permutation(np.repeat(post.indices, post.data)) for post in counts[y == code]]
        words = vocabulary[np.concatenate(own)]
        texts += [
            (" ".join(text), group) for text in words[: -(len(words) % WORDS) or None].reshape(-1, WORDS)
        ]
    return split(
        pd.DataFrame(texts, columns=["text", "label"]), arrays["groups"][:14], 600 * scale, 400 * scale
    )


def digits(scale):
    table = pd.DataFrame({"image": range(len(mnist().y_train)), "label": mnist().y_train})
    return split(table, range(6), 300 * scale, 1000 * scale)


def write(make, scale, folder):
    """Give the names of the labelled rows and of the pile: CSV files, or folders of images."""
    labelled, pile = make(scale)
    if "image" not in pile:
        labelled.to_csv(folder / "few.csv", index=False)
        pile.to_csv(folder / "pile.csv", index=False)
        return "few.csv", "pile.csv"
    places = [*(f"few/{label}" for label in labelled.label), *["pile"] * len(pile)]
    for number, place in zip([*labelled.image, *pile.image], places, strict=True):
        (folder / place).mkdir(parents=True, exist_ok=True)
        Image.fromarray(mnist().X_train[number].reshape(28, 28)).save(folder / place / f"{number}.png")
    return "few", "pile"
