"""Draw the MNIST sample that the package bundles: python scripts/draw_mnist_sample.py [DATA_DIR]"""

import bisect
import io
import sys
import zipfile
from pathlib import Path

import numpy as np

from usvm.datasets import load_mnist

TARGET = Path(__file__).parents[1] / "src/usvm/datasets/mnist_sample.npz"
MAX_BYTES = 1_000_000


def draw(mnist, n_rows):
    """Return n_rows 5s and 8s and n_rows other digits from the training part, and every test 5 and 8."""
    order = np.random.default_rng(0).permutation(len(mnist.y_train))
    labelled = np.isin(mnist.y_train[order], (5, 8))
    train, universum = order[labelled][:n_rows], order[~labelled][:n_rows]
    test = np.isin(mnist.y_test, (5, 8))
    return {
        "X_train": mnist.X_train[train],
        "y_train": mnist.y_train[train],
        "X_universum": mnist.X_train[universum],
        "y_universum": mnist.y_train[universum],
        "X_test": mnist.X_test[test],
        "y_test": mnist.y_test[test],
    }


def pack(arrays):
    """Return an .npz file with LZMA members, which are smaller than those of numpy.savez_compressed."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_LZMA) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)
    return buffer.getvalue()


if __name__ == "__main__":
    mnist = load_mnist(*sys.argv[1:])
    sizes = range(2000, 2800, 50)
    n_rows = sizes[bisect.bisect(sizes, MAX_BYTES, key=lambda n: len(pack(draw(mnist, n)))) - 1]
    n_bytes = TARGET.write_bytes(pack(draw(mnist, n_rows)))
    print(f"{TARGET}: {n_rows} labelled and {n_rows} Universum rows in {n_bytes:,} bytes")
