"""The manual's Figures 1 and 2: histograms of a plain SVM's decision values."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.utils import Bunch

from reproductions import claims
from reproductions.cells import Cell
from reproductions.samples import OTHER_DIGITS, Mnist
from usvm import ProjectionDisplay
from usvm.universum import RandomAveraging

_CELL = Cell(Mnist(100, OTHER_DIGITS, 1000, n_val=100, unit_length=False), {"search": "published"})


class Histograms:
    key = f"histograms-{_CELL.key}"

    def measure(self) -> Bunch:
        sample = _CELL.sampler(0)
        project = _CELL.tune(sample, 0).svm_.decision_function
        rows = {
            "averages": RandomAveraging(1000).generate(*sample.train, 0),
            "other digits": sample.universum,
        }
        universums = {name: project(U).tolist() for name, U in rows.items()}
        return Bunch(f=project(sample.train.X).tolist(), y=sample.train.y.tolist(), universums=universums)

    def show(self, result: Bunch, images: Path) -> Iterator[str]:
        panels: dict[str, dict[str, list[float]]] = {"Figure 1: the training rows": {}} | {
            f"Figure 2{letter}: {name}": {name: values}
            for letter, (name, values) in zip("ab", result.universums.items(), strict=True)
        }
        figure = Figure(figsize=(12, 3.4), layout="constrained")
        for ax, (title, universum) in zip(figure.subplots(1, 3, sharey=True), panels.items(), strict=True):
            ProjectionDisplay.from_predictions(
                result.f, result.y, universum_values=universum, ax=ax, xlim=(-2, 2)
            )
            ax.set_title(title)
        picture = images / "reproduction-histograms.png"
        figure.savefig(picture, dpi=110)
        spreads = {name: float(np.std(f)) for name, f in result.universums.items()}
        yield from claims.averages_are_narrower(spreads)
        yield f"![Histograms of the training rows and of two Universums](images/{picture.name})"
