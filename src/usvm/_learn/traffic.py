"""Estimates of the traffic that a rejector will see, from the validation rows and the pile.

See docs/methods/rejection.md#real-traffic.
"""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

from usvm._learn.known_scores import KnownScores
from usvm._learn.pile.counts import corrected_counts
from usvm._learn.pile.drift import allowance_for_drift
from usvm._learn.task.examples import RANDOM, Examples
from usvm._learn.task.task import joined
from usvm._runtime.types import Array

if TYPE_CHECKING:
    from usvm._learn.rejection import RejectorScores

_PILE_ROWS = 1000  # the pile rows that are scored, except for `counts`, which scores them all
_UNIVERSUM_ROWS = 300  # the rows that are scored from each pool
_HELD_ROWS = 5000  # the rows of `Prepared.held_pile` that are scored
_INSTABILITY, _INSTABILITY_WITH_PILE = 5, 10  # the `instability` argument of `weighed`
_WORTH_OF_PILE = 10  # the whole pile counts as this many validation rows
_UPPER_PARTS = np.linspace(0.25, 0.75, 11)  # top fractions of the known rows; few strangers score so high
_MOST_KNOWN = 0.95  # a cap on the pile's estimated share of known rows
_USUAL_CURVE = np.array([3.0, 0.0])  # the prior slope and offset of the logistic regression
_PULL = np.array([0.1, 0.01])  # the penalties for departing from that prior
_FAR = 3  # standardised scores are clipped at this many standard deviations
_SHARE_DOUBT = 0.25  # how far the pile's share of known rows may exceed its estimate
_UNLIKELY = 0.01  # validation rows with no stranger seem filtered if that has a lower probability
_TABLE_RATES = 0.02, 0.05, 0.1, 0.2, 0.4


class _Validation(NamedTuple):
    """All validation rows, scored as new rows. A stranger's `truth` is the number of classes."""

    scores: Array
    best: Array
    truth: Array
    copies: Array


class Traffic:
    """`known` holds the scores of rows of the classes. Everything else is computed on first use."""

    def __init__(self, rejector: "RejectorScores", held_out: Array, lifts: Array) -> None:
        """`held_out` are the rejector's scores of its own rows, with these lifts."""
        self._rejector, self._task, self.lifts = rejector, rejector.prepared.task, lifts
        self._n_classes = len(rejector.rows.classes)
        self._held_out = rejector.as_if_new(held_out, lifts)
        rows = rejector.rows.where(rejector.is_judged)
        self._labelled = KnownScores(self._held_out[rejector.is_judged], rows.weights, rows.groups, rows.y)
        allowance, instability = 0.0, _INSTABILITY
        if self._task.pile is not None and len(rows):
            fair = rows.is_testable
            pile = self._pile_sample
            allowance = allowance_for_drift(
                self._labelled.where(fair), rows.where(fair).X, self._pile_scores, pile.X
            )
            instability = _INSTABILITY_WITH_PILE
        every, picked = self._labelled, rows.picked
        if (validation := self._task.validation) is not None:
            scores = np.append(every.scores, rejector.of_others([validation], lifts).scores)
            weights, groups, labels = (
                joined([rows, validation], name) for name in ("weights", "groups", "y")
            )
            every = KnownScores(scores, weights, groups, labels)
            picked = np.append(picked, np.full(len(validation), RANDOM))
        self.known = every.for_traffic(picked, allowance, instability)

    @property
    def best_threshold(self) -> float:
        """The threshold with the fewest mistakes: a row that scores this is a stranger half the time."""
        slope, offset = self._chance_curve
        return float(self._centre - self._spread * np.clip(offset / slope, -_FAR, _FAR))

    def trade_off(self, rate: float, threshold: float) -> pd.DataFrame | None:
        """Tabulate several thresholds: the reject rate, and the strangers accepted or traffic rejected."""
        rates = [other for other in _TABLE_RATES if self.known.reaches(other) and abs(other - rate) > 0.01]
        thresholds = np.append(self.known.threshold(np.array(rates)), threshold)
        table = pd.DataFrame({"reject_rate": [*rates, rate], "threshold": thresholds})
        if self._strangers is not None:
            scores, weights = self._strangers
            table["let_through"] = np.average(scores >= thresholds[:, None], axis=1, weights=weights)
        elif self._task.pile is not None:
            is_rejected = self._pile_scores < thresholds[:, None]
            table["traffic_rejected"] = np.average(is_rejected, axis=1, weights=self._pile_sample.weights)
        else:
            return None
        return table.sort_values("reject_rate", ignore_index=True)

    @cached_property
    def counts(self) -> Array | None:
        """The estimated number of pile rows and its interval, for each class and then for the strangers."""
        prepared, validation = self._rejector.prepared, self._validation
        if self._task.pile is None or prepared.given_pile is None or not self._is_sample:
            return None
        threshold, stranger, sets = self.best_threshold, self._n_classes, [self._task.pile]
        if (held := prepared.held_pile) is not None:
            sample = held.sample(_HELD_ROWS, seed=0)
            sets.append(replace(sample, weights=sample.weights * len(held) / len(sample)))
        scores, best = self._rejector.of_others(sets, self.lifts)
        answers = np.where(scores < threshold, stranger, best)
        answered = np.bincount(answers, joined(sets, "weights"), stranger + 1)
        # Copies of labelled rows are counted by their labels, so repeated validation rows are not used here.
        is_single = ~pd.Index(validation.copies).duplicated(keep=False)
        answers = np.where(validation.scores < threshold, stranger, validation.best)
        counts = corrected_counts(answered, answers[is_single], validation.truth[is_single])
        copied = [prepared.pile_copies.get(label, 0) for label in self._rejector.rows.classes.tolist()]
        blank_or_copied = len(prepared.given_pile) - answered.sum() - sum(copied)
        return np.asarray(counts + np.append(copied, max(blank_or_copied, 0))[:, None])

    @cached_property
    def _pile_sample(self) -> Examples:
        return self._rejector.fit.others[0].sample(_PILE_ROWS, seed=0)

    @cached_property
    def _pile_scores(self) -> Array:
        return self._rejector.of_others([self._pile_sample], self.lifts).scores

    @cached_property
    def _validation(self) -> _Validation:
        rejector, task = self._rejector, self._task
        is_random = rejector.rows.picked == RANDOM
        trained_on, known = rejector.rows.where(is_random), list(filter(None, [task.validation]))
        strangers = [pool.where(pool.picked == RANDOM) for pool in task.pools]
        strangers = list(filter(None, [*strangers, task.validation_strangers]))
        scores, best = rejector.of_others([*known, *strangers], self.lifts)
        if len(trained_on):
            scores = np.append(self._held_out[is_random], scores)
            best = np.append(rejector.fit.held_out(rejector.groups, self.lifts).best[is_random], best)
        truth = np.full(len(scores), self._n_classes)
        codes = np.searchsorted(rejector.rows.classes, joined([trained_on, *known], "y"))
        truth[: len(codes)] = codes
        return _Validation(scores, best, truth, joined([trained_on, *known, *strangers], "copies"))

    @property
    def _is_sample(self) -> bool:
        """Whether there are validation rows, and their strangers do not seem to have been removed."""
        task = self._task
        if task.n_validation_strangers or not task.n_validation or task.pile is None:
            return task.n_validation + task.n_validation_strangers > 0
        return min(self._pile_share + _SHARE_DOUBT, 1) ** task.n_validation > _UNLIKELY

    @cached_property
    def _pile_share(self) -> float:
        """The share of the pile that belongs to a class, from how much of the pile outscores known rows."""
        bounds = self.known.threshold(1 - _UPPER_PARTS)
        return float(min(np.mean(self._pile_scores > bounds[:, None]) / _UPPER_PARTS.mean(), _MOST_KNOWN))

    @property
    def _centre(self) -> float:
        return float(np.mean(self._validation.scores if self._task.pile is None else self._pile_scores))

    @property
    def _spread(self) -> float:
        return float(np.std(self._validation.scores if self._task.pile is None else self._pile_scores)) or 1.0

    def _standardised(self, scores: Array) -> Array:
        return np.asarray(np.clip((scores - self._centre) / self._spread, -_FAR, _FAR))

    @cached_property
    def _chance_curve(self) -> tuple[float, float]:
        """The slope and offset of a logistic regression of class membership on the standardised score.

        The pile's rows are entered as strangers. To correct for those that belong to a class, the known
        scores are entered as class members, and again as strangers with negative weights.
        """
        parts: list[tuple[Array, Array | bool, Array | float]] = []
        if self._is_sample:
            parts.append((self._validation.scores, self._validation.truth < self._n_classes, 1.0))
        if self._task.pile is not None:
            known = self.known
            weights = _WORTH_OF_PILE * self._pile_share * known.weights / known.weights.sum()
            parts.append((self._pile_scores, False, _WORTH_OF_PILE / len(self._pile_scores)))
            parts += [(known.scores, True, weights), (known.scores, False, -weights)]
        scores, is_known, weights = np.hstack([np.broadcast_arrays(*part) for part in parts])
        terms = np.column_stack([self._standardised(scores), np.ones(len(scores))])

        def loss(point: Array) -> float:
            logits = terms @ point
            penalty = _PULL @ (point - _USUAL_CURVE) ** 2 / 2
            return float(weights @ (np.logaddexp(0, logits) - is_known * logits) + penalty)

        slope, offset = minimize(loss, _USUAL_CURVE, bounds=[(1e-3, None), (None, None)]).x
        return float(slope), float(offset)

    @cached_property
    def _strangers(self) -> tuple[Array, Array] | None:
        """The scores and weights of the traffic's strangers if some are labelled, or else of the Universum.

        The pile alone is not used, since its strangers that score as high as the classes cannot be detected.
        """
        scores = self._validation.scores[self._validation.truth == self._n_classes]
        if len(scores) and self._task.pile is not None:
            slope, offset = self._chance_curve
            chances = expit(-slope * self._standardised(self._pile_scores) - offset)
            weights = _WORTH_OF_PILE * chances / len(chances)
            return np.append(scores, self._pile_scores), np.append(np.ones(len(scores)), weights)
        if not len(scores):
            pools = [pool.sample(_UNIVERSUM_ROWS, seed=0) for pool in self._rejector.universum]
            scores = self._rejector.of_others(pools, self.lifts).scores
        return (scores, np.ones(len(scores))) if len(scores) else None
