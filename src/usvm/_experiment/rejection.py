"""How well strangers are turned away: with the Universum, without, and with an "other" class."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from usvm._estimators.classifier import chained
from usvm._evaluation.encoding import Encoding
from usvm._experiment.strangers import Strangers
from usvm._model.model import Model
from usvm._open_set.fitting import Formula
from usvm._open_set.new_rows import fit_rejector
from usvm._open_set.thinning import thinned
from usvm._task.task import Task
from usvm._types import Array

# A least-squares SVM whose last class is the Universum. The score is the best known class's output.
_OTHER_CLASS = Formula(width=2.0, base=0.0, spans=False)
_RATES = np.linspace(0, 1, 201)  # that are asked for along a curve


class Passes(NamedTuple):
    """One draw's test rows that pass, at the asked rate and then at each of `_RATES`.

    The lines are known rows, strangers, those of seen and of unseen kinds, and known rows named rightly.
    """

    counts: dict[str, Array]  # for each way to reject
    totals: Array  # the rows that each line is out of
    interval: tuple[float, float]


@dataclass(frozen=True)
class Rates:
    """What one way to reject does, as shares of the test rows. docs/rejection.md defines the names."""

    kept: float
    accuracy: float
    let_through: float | None
    let_through_seen: float | None
    let_through_unseen: float | None


@dataclass(frozen=True)
class Rejection:
    """What `compare` measures for ``reject_rate``, over all draws. docs/rejection.md defines the names."""

    reject_rate: float
    interval: tuple[float, float]
    with_universum: Rates | None
    without_universum: Rates
    other_class: Rates | None
    n_known: int
    n_outside: int
    n_seen: int
    n_unseen: int
    curves: dict[str, Array] = field(
        repr=False, compare=False
    )  # for each way, the lines of `Passes` as shares

    @classmethod
    def of(cls, reject_rate: float, draws: Sequence[Passes]) -> Self:
        totals = np.sum([draw.totals for draw in draws], axis=0).tolist()
        rates, curves = {}, {}
        for way in draws[0].counts:
            counts = np.sum([draw.counts[way] for draw in draws], axis=0)
            shares = [
                count / total if total else None
                for count, total in zip(counts[:, 0].tolist(), totals, strict=True)
            ]
            kept, through, seen, unseen, accuracy = shares
            rates[way] = Rates(kept or 0.0, accuracy or 0.0, through, seen, unseen)
            curves[way] = counts[:, 1:] / np.maximum(totals, 1)[:, None]
        low, high = np.mean([draw.interval for draw in draws], axis=0).tolist()
        ways = rates.get("with_universum"), rates["without_universum"], rates.get("other_class")
        known, strangers, seen, unseen, _ = totals
        return cls(reject_rate, (low, high), *ways, known, strangers, seen, unseen, curves)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        values = asdict(self) | {"interval": list(self.interval)}
        del values["curves"]
        return values


def count_passes(
    task: Task, strangers: Strangers, model: Model, right: list[Array], rate: float, seed: int
) -> Passes:
    """Reject as an `OpenSetClassifier` around this model would, and in the two other ways.

    `right` says which test rows the plain SVM names rightly, and which the model does.
    """
    assert task.test is not None
    tested, task = [task.test, *strangers.sets], thinned(task, seed)
    encoding = Encoding(chained(model.transformers), task.labelled)
    ways = {"without_universum": (Task(task.labelled), Formula(), right[0])}
    if task.pools:
        ways |= {"other_class": (task, _OTHER_CLASS, right[0]), "with_universum": (task, Formula(), right[1])}
    counts = {}
    for way, (given, formula, is_right) in ways.items():
        rejector, expected = fit_rejector(given, encoding, formula)
        scores = np.concatenate([rejector.scores(encoding(rows).X) for rows in tested])
        known, others = np.split(
            scores[:, None] >= expected.threshold(np.append(rate, _RATES)), [len(is_right)]
        )
        lines = known, others, others[strangers.seen], others[strangers.unseen], known[is_right]
        counts[way] = np.array([line.sum(axis=0) for line in lines])
    return Passes(counts, np.array([*map(len, lines[:4]), len(known)]), expected.interval(rate))
