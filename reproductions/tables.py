"""What a published table is made of, and the statistics of its measured lines."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from scipy import stats
from sklearn.utils import Bunch

from reproductions.cells import Cell, Errors
from reproductions.store import Job


class Estimate(NamedTuple):
    """A mean over draws. A single draw has no standard error."""

    mean: float
    error: float | None

    @classmethod
    def of(cls, values: Any) -> Self:
        return cls(float(np.mean(values)), float(stats.sem(values)) if len(values) > 1 else None)

    @property
    def positive(self) -> bool:
        """By more than two standard errors."""
        return self.error is not None and self.mean > 2 * self.error

    def __str__(self) -> str:
        return f"{self.mean:z.2f}{'' if self.error is None else f' ± {self.error:.2f}'}".replace("-", "−")


@dataclass(frozen=True)
class Line:
    """One Universum in one setting. The lines of a setting share their draws and their plain SVM."""

    setting: int | str
    universum: str
    published_svm: float
    published: float
    cell: Cell


Measured = Sequence[tuple[Line, Errors]]


class Exhibit(Job, Protocol):
    """A result other than test errors, which makes its own part of the page."""

    def show(self, result: Bunch, images: Path) -> Iterator[str]: ...


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    protocol: str
    load: Callable[[], object] | None = None  # the data set
    lines: Sequence[Line] = ()
    claim: Callable[[Measured], Iterator[str]] | None = None
    setting: str = "training rows"  # the heading of the first column
    curve: bool = False  # whether the settings are sizes, to draw the errors against
    exhibit: Exhibit | None = None

    def jobs(self) -> list[Job]:
        return [*(line.cell for line in self.lines), *([self.exhibit] if self.exhibit else [])]


def gain(*errors: Errors) -> Estimate:
    """The SVM's error minus the U-SVM's, draw by draw. Several cells are averaged within each seed."""
    return Estimate.of(np.mean([np.subtract(one.svm, one.usvm) for one in errors], axis=0))
