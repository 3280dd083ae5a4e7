"""The result of a comparison. Errors are fractions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from usvm._comparison.diagnosis import Diagnosis
from usvm._comparison.interval import LEVEL
from usvm._types import Array


@dataclass(frozen=True)
class Outcome:
    """One model, in one draw or on average.

    Attributes
    ----------
    train_error, test_error : float
    weighted_error : float
        The test error with each row weighted by the cost of its class.
    class_errors : dict
        The test error within each class, by its label as text.
    n_support, n_universum_support : float
        Support vectors among the labelled rows, and among the Universum's.
    params : dict
        What the search chose; over several draws, what it chose most often.
    """

    train_error: float
    test_error: float
    weighted_error: float
    class_errors: dict[str, float]
    n_support: float
    n_universum_support: float
    params: dict[str, Any]

    @classmethod
    def mean(cls, outcomes: Sequence["Outcome"]) -> "Outcome":
        if len(outcomes) == 1:
            return outcomes[0]
        numbers = "train_error", "test_error", "weighted_error", "n_support", "n_universum_support"
        means: dict[str, Any] = {
            name: float(np.mean([getattr(one, name) for one in outcomes])) for name in numbers
        }
        labels = dict.fromkeys(label for one in outcomes for label in one.class_errors)
        errors = {
            label: float(np.mean([one.class_errors[label] for one in outcomes if label in one.class_errors]))
            for label in labels
        }
        # The setting that shares the most values with the others, among those with the commonest Universum.
        votes = Counter(item for one in outcomes for item in one.params.items())
        typical = max(
            (one.params for one in outcomes),
            key=lambda params: (
                votes["universum", params.get("universum")],
                sum(map(votes.__getitem__, params.items())),
            ),
        )
        return cls(**means, class_errors=errors, params=typical)


@dataclass(frozen=True)
class Draw:
    svm: Outcome
    usvm: Outcome


@dataclass(frozen=True)
class Projections:
    """The decision values of one draw's training rows, and of one Universum, under both models."""

    y: Array
    universum: str
    svm: tuple[Array, Array]
    usvm: tuple[Array, Array]


@dataclass(frozen=True)
class Result:
    svm: Outcome
    usvm: Outcome
    metric: str
    difference: float
    interval: tuple[float, float]
    settings: dict[str, Any]
    diagnosis: Diagnosis = field(repr=False)
    draws: list[Draw] = field(repr=False)
    search: Any = field(repr=False, compare=False)
    _projections: Projections = field(repr=False, compare=False)
    level: float = LEVEL

    @property
    def helped(self) -> bool:
        """Whether the whole interval favours the U-SVM."""
        return self.interval[1] < 0

    @property
    def _kept_plain(self) -> bool:
        return all(draw.usvm.params["universum"] is None for draw in self.draws)

    @property
    def _headline(self) -> str:
        if self.helped:
            return "The Universum helped."
        if self.interval[0] > 0:
            return "The Universum hurt."
        if self._kept_plain:
            return "The Universum did not help: the search kept the plain SVM."
        return "The Universum made no clear difference."

    @property
    def _evidence(self) -> str:
        if self._kept_plain:
            return f"Its {self.metric} was {self.svm.weighted_error:.2%}."
        low, high = (100 * end for end in self.interval)
        return (
            f"The {self.metric} was {self.svm.weighted_error:.2%} for the SVM and "
            f"{self.usvm.weighted_error:.2%} for the U-SVM: a difference of {100 * self.difference:+.2f} "
            f"points ({self.level:.0%} interval {low:+.2f} to {high:+.2f})."
        )

    @property
    def verdict(self) -> str:
        """The answer in plain words: did it help, by how much, and how sure is that."""
        return f"{self._headline} {self._evidence}"

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        plain = "metric", "difference", "level", "helped", "verdict", "settings"
        return {
            "svm": asdict(self.svm),
            "usvm": asdict(self.usvm),
            "interval": list(self.interval),
            **{name: getattr(self, name) for name in plain},
            "diagnosis": self.diagnosis.to_dict(),
            "draws": [asdict(draw) for draw in self.draws],
        }
