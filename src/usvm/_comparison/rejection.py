"""How well rows of no class are turned away: with the Universum, without, and with an "other" class."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from usvm._comparison.outside import SEEN, UNSEEN, Part
from usvm._estimators.wrapper import take_apart
from usvm._open_set.fitting import fit_rejector, transformed
from usvm._open_set.rejector import Rule
from usvm._open_set.sample import Sample, thinned
from usvm._rows import aligned, as_rows_like
from usvm._types import Array, RawRows

# A least-squares SVM whose last class is the Universum. The score is the best known class's output.
_OTHER_CLASS = Rule(width=2.0, known=0.0, spans=False)
_RATES = np.linspace(0, 1, 201)  # that are asked for along a curve
_KINDS = "known", "outside", "seen", "unseen"


@dataclass(frozen=True, eq=False)
class Counts:
    """Of one way to reject, in one draw or in all."""

    passed: Array  # rows of each of `_KINDS` (lines) at the asked rate and then at each of `_RATES` (columns)
    right: int  # known rows that pass, and get their class


@dataclass(frozen=True, eq=False)
class Trial:
    reject_rate: float
    totals: Array  # test rows of each of `_KINDS`
    counts: dict[str, Counts]
    interval: tuple[float, float]


@dataclass(frozen=True)
class Rates:
    """What one way to reject does. Each is a share, or None where there are no such rows.

    Attributes
    ----------
    kept : float
        Of the test rows of the classes, those not turned away.
    accuracy : float
        Of the same rows, those that are kept and get their class.
    let_through, let_through_seen, let_through_unseen : float
        Of the outside rows, those not turned away: all, of kinds that the Universum has, and of others.
    """

    kept: float
    accuracy: float
    let_through: float | None
    let_through_seen: float | None
    let_through_unseen: float | None


@dataclass(frozen=True)
class Rejection:
    """What `compare` measures for ``reject_rate``, on the test rows of all draws together.

    Attributes
    ----------
    reject_rate : float
        As asked.
    interval : tuple of float
        A 95% interval for the real rate of one model, from its training rows; the mean of the draws.
    with_universum, without_universum, other_class : Rates
        The first and last are None if there are no real Universum rows.
    n_known, n_outside, n_seen, n_unseen : int
        Test rows, summed over the draws.
    curves : dict
        For each way, what passes as the asked rate rises: lines for known, outside, seen and unseen rows.
    """

    reject_rate: float
    interval: tuple[float, float]
    with_universum: Rates | None
    without_universum: Rates
    other_class: Rates | None
    n_known: int
    n_outside: int
    n_seen: int
    n_unseen: int
    curves: dict[str, Array] = field(repr=False, compare=False)

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> Self:
        totals = np.sum([trial.totals for trial in trials], axis=0)
        rates: dict[str, Any] = {"with_universum": None, "other_class": None}
        curves = {}
        for way in trials[0].counts:
            passed = np.sum([trial.counts[way].passed for trial in trials], axis=0)
            shares = passed / np.maximum(totals, 1)[:, None]
            right = sum(trial.counts[way].right for trial in trials)
            outside = [
                float(share) if total else None
                for share, total in zip(shares[1:, 0], totals[1:], strict=True)
            ]
            rates[way] = Rates(float(shares[0, 0]), float(right / totals[0]), *outside)
            curves[way] = shares[:, 1:]
        low, high = np.mean([trial.interval for trial in trials], axis=0).tolist()
        sizes: dict[str, Any] = {f"n_{kind}": int(total) for kind, total in zip(_KINDS, totals, strict=True)}
        return cls(trials[0].reject_rate, (low, high), **rates, **sizes, curves=curves)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        values = asdict(self) | {"interval": list(self.interval)}
        del values["curves"]
        return values


def measure(
    part: Part, search: Any, X: RawRows, y: Array, groups: Array | None, X_test: RawRows, y_test: Array
) -> Trial:
    """Reject as an `OpenSetClassifier` around this fitted search would, and in the two other ways."""
    sample = Sample.of(X, y, groups, thinned(part.X_universum, len(y), part.seed), part.seed)
    preprocessor = take_apart(search)[0]
    known = transformed(preprocessor, X_test)
    names = getattr(X, "columns", None)
    rows = [known]
    for pool, _ in part.outside:
        outside = transformed(preprocessor, aligned(pool.rows, names, pool.title))
        rows.append(as_rows_like(outside, known.shape[1], None, pool.title))
    status = np.concatenate([np.full(len(y_test), -1), *(status for _, status in part.outside)])
    kinds = np.array([status < 0, status >= 0, status == SEEN, status == UNSEEN])

    plain = search.svm_.predict(X_test) == y_test
    ways = {"without_universum": (sample.without_universum(), Rule(), plain)}
    if part.X_universum.pools:
        ways["other_class"] = sample, _OTHER_CLASS, plain
        ways["with_universum"] = sample, Rule(), search.predict(X_test) == y_test
    counts = {}
    for way, (given, rule, right) in ways.items():
        rejector, held_out = fit_rejector(given, preprocessor, rule)
        scores = np.concatenate([rejector.scores(block) for block in rows])
        passing = scores[:, None] >= held_out.threshold(np.append(part.reject_rate, _RATES))
        passed = np.array([passing[kind].sum(axis=0) for kind in kinds])
        counts[way] = Counts(passed, int(np.sum(right & passing[kinds[0], 0])))
    return Trial(part.reject_rate, kinds.sum(axis=1), counts, held_out.interval(part.reject_rate))
