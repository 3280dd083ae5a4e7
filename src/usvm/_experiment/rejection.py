"""How well strangers are turned away: with the Universum, without, and with an "other" class."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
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
    """One draw's test rows that pass, at the asked rate and then at each of `_RATES`."""

    counts: dict[str, Array]  # for each way to reject, a line for each field of `Rates`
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
    # For each way, and each field of `Rates`, its values as the asked rate rises.
    curves: dict[str, dict[str, Array]] = field(repr=False, compare=False)

    @classmethod
    def of(cls, reject_rate: float, draws: Sequence[Passes]) -> Self:
        totals, names = np.sum([draw.totals for draw in draws], axis=0), [one.name for one in fields(Rates)]
        rates, curves = {}, {}
        for way in draws[0].counts:
            shares = np.sum([draw.counts[way] for draw in draws], axis=0) / np.maximum(totals, 1)[:, None]
            asked: list[Any] = [
                float(share) if n else None for share, n in zip(shares[:, 0], totals, strict=True)
            ]
            rates[way] = Rates(*asked)
            curves[way] = dict(zip(names, shares[:, 1:], strict=True))
        low, high = np.mean([draw.interval for draw in draws], axis=0).tolist()
        ways = rates.get("with_universum"), rates["without_universum"], rates.get("other_class")
        known, _, strangers, seen, unseen = totals.tolist()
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
        rejector, expected, _ = fit_rejector(given, encoding, formula)
        scores = np.concatenate([rejector.scores(encoding(rows).X) for rows in tested])
        passing = scores[:, None] >= expected.threshold(np.append(rate, _RATES))
        known, others = np.split(passing, [len(is_right)])
        lines = known, known & is_right[:, None], others, others[strangers.seen], others[strangers.unseen]
        counts[way] = np.array([line.sum(axis=0) for line in lines])
    return Passes(counts, np.array(list(map(len, lines))), expected.interval(rate))
