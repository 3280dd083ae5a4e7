"""The last two columns of Table 3: how much each digit resembles 5 and 8."""

from collections.abc import Iterator
from pathlib import Path

from sklearn.preprocessing import normalize
from sklearn.utils import Bunch

from reproductions import markdown
from usvm.datasets import load_mnist

_PUBLISHED = {
    0: (0.32, 0.29),
    1: (0.24, 0.36),
    2: (0.24, 0.34),
    3: (0.33, 0.37),
    4: (0.27, 0.32),
    6: (0.26, 0.32),
    7: (0.25, 0.30),
    9: (0.30, 0.37),
}


class Correlations:
    key = "correlations"

    def measure(self) -> Bunch:
        """Pearson's correlation is a dot product of standardised images, so its mean needs only theirs."""
        data = load_mnist()
        images = (data.X_train[data.y_train == digit] for digit in range(10))
        means = [normalize(X - X.mean(axis=1, keepdims=True)).mean(axis=0) for X in images]
        return Bunch(rho=[[float(mean @ means[5]), float(mean @ means[8])] for mean in means])

    def show(self, result: Bunch, images: Path) -> Iterator[str]:
        rows = [["digit", "ρ₅ published", "ρ₈ published", "ρ₅ ours", "ρ₈ ours"]]
        rows += [
            [str(d), *(f"{rho:.2f}" for rho in (*pair, *result.rho[d]))] for d, pair in _PUBLISHED.items()
        ]
        yield markdown.table(rows)
