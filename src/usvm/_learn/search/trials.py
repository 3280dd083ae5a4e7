"""The choices that a search has tried, their scores, and hill-climbing from one choice to a better one."""

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from usvm._learn.decision import shift_for
from usvm._learn.held_out import Aim, HeldOut, HeldOutRows
from usvm._learn.scorers import needs_model
from usvm._learn.search.evaluation import Evaluation
from usvm._learn.search.grids import Choice
from usvm._learn.task.candidates import Candidates
from usvm._model.rule import shifted
from usvm._runtime.tasks import Workers
from usvm._runtime.threads import in_threads
from usvm._runtime.types import Array
from usvm._solver.engine.engine import Outputs
from usvm._solver.engine.subproblem import grouped

_TIE = 1e-6  # scores closer than this differ by rounding alone, as when a hard margin makes C irrelevant
_THREADED_ROWS = 200  # with fewer rows, threads only wait for the GIL
_STAGES = "Tuning the SVM", "Tuning the U-SVM", "Learning from the pile"
_CLIMBING_STEPS = 12  # in one climb, at most
Move: TypeAlias = dict[str, float]  # the factors by which to multiply some fields of a `Choice`


class Trial:
    """A choice, and the scores of its held-out outputs.

    The score is the user's `scoring`, or else accuracy. With `is_smooth`, that is the smooth accuracy of
    docs/methods/search.md.
    """

    def __init__(self, choice: Choice, held_out: HeldOut, is_smooth: bool) -> None:
        self.choice, self.held_out, self.rows, self.is_smooth = choice, held_out, held_out.rows, is_smooth

    @cached_property
    def shift(self) -> Array | None:
        return shift_for(self.held_out)

    @property
    def missed(self) -> Array:
        """Whether each held-out row is misclassified, with the thresholds moved by `shift`."""
        return self.rows.missed_by(shifted(self.held_out.values, self.shift))

    @property
    def error(self) -> float:
        """The cost-weighted error rate of the folds' own models, over all held-out rows."""
        return float(self.rows.shares @ self._missed_in_folds)

    @property
    def reported_error(self) -> float:
        """The error rate of the decision values that were scored; NaN if no class has a row to hold out.

        It skips the rows that `suggest` picked as useful, which are harder than most. A choice that was
        scored on bias-corrected values (`HeldOut.values`) is judged on them too: a nearly constant model
        would otherwise be wrong only because each fold is biased against its held-out class.
        """
        scorer = self.rows.scorer
        if not self.rows.is_learnt.any():
            return np.nan
        by_accuracy = scorer == "accuracy" or (scorer is None and not self.is_smooth)
        is_of_folds = (by_accuracy or needs_model(scorer)) and self.shift is None
        shares = self.rows.shares * self.rows.examples.is_testable[self.rows.positions]
        missed = self._missed_in_folds if is_of_folds else self.missed
        return float(np.average(missed, weights=shares if shares.any() else self.rows.shares))

    @property
    def loss(self) -> float:
        return float(self.rows.shares @ self.held_out.losses)

    @cached_property
    def fold_scores(self) -> Array:
        """The score on each fold. Higher is better."""
        rows, held_out, n_folds = self.rows, self.held_out, self.rows.folds[-1] + 1
        if held_out.outputs.scores is not None:
            return np.array(held_out.outputs.scores)
        if rows.scorer is None:
            return 1 - rows.by_fold(held_out.losses if self.is_smooth else self._missed_in_folds, rows.shares)
        if rows.scorer == "accuracy":
            return 1 - rows.by_fold(self._missed_in_folds, rows.weights)
        if rows.lacks_classes:
            return np.full(n_folds, held_out.scored(self.shift))
        return np.array([held_out.scored(self.shift, rows.folds == fold) for fold in range(n_folds)])

    @property
    def score(self) -> float:
        return float(self.fold_scores.mean())

    def gain_over(self, other: "Trial", in_error: bool = False) -> tuple[float, float]:
        """Return the reduction in log loss (or, with `in_error`, in error rate), and its standard error."""
        shares = self.rows.shares
        gains = 1.0 * other.missed - self.missed if in_error else other.held_out.losses - self.held_out.losses
        gain = float(shares @ gains)
        return gain, float(np.linalg.norm(shares * (gains - gain) / np.sqrt(self.rows.counts)))

    @cached_property
    def _missed_in_folds(self) -> Array:
        return self.rows.missed_by(self.held_out.outputs.values)


class Trials:
    def __init__(self, evaluation: Evaluation) -> None:
        search, self.evaluation = evaluation.search, evaluation
        may_shift = evaluation.is_auto and evaluation.fixed.fit_intercept
        aim = Aim(search.scoring, search.sensitivity, search.positive, search.class_weight, may_shift)
        self.rows = HeldOutRows(evaluation.weighted, evaluation.splits, evaluation.validation, aim)
        self.done: dict[Choice, Trial] = {}
        self.failures: list[str | None] = []
        self._workers: Workers[Evaluation] | None = None

    def use(self, candidates: Candidates) -> None:
        """Replace the candidates. Call this before any candidate has been tried."""
        self.evaluation.candidates = candidates
        self._workers = None  # the workers hold a copy of the old evaluation

    def run(self, choices: Iterable[Choice]) -> list[Trial]:
        """Return the trials of these distinct choices, in order. No choice is evaluated twice."""
        choices = list(dict.fromkeys(choices))
        new = [choice for choice in choices if choice not in self.done]
        if new:
            stage = _STAGES[new[0].step - 1]
            decisions = self._decide(new, stage)
            for choice in new:
                self.failures += decisions[choice].failures
                self.done[choice] = Trial(
                    choice, HeldOut(self.rows, decisions[choice]), self.evaluation.is_auto
                )
            if self.evaluation.search.verbose:
                leader = best([self.done[choice] for choice in new])
                print(f"[usvm] {stage}: {leader.score:.4f} at {leader.choice.params()}", file=sys.stderr)
        return [self.done[choice] for choice in choices]

    def _decide(self, choices: list[Choice], stage: str) -> dict[Choice, Outputs]:
        decisions: dict[Choice, Outputs] = {}
        refitted = []
        for batch in grouped(choices, self.evaluation.batch_of):
            if (found := self.evaluation.without_refits(batch)) is None:
                refitted.append(batch)
            else:
                decisions |= zip(batch, found, strict=True)
        if not refitted:
            return decisions
        self._workers = self._workers or Workers(self.evaluation, self.evaluation.search.n_jobs)
        folds = range(len(self.evaluation.splits))
        pieces = -(-self._workers.count // (len(refitted) * len(folds)))
        batches = [piece for batch in refitted for piece in _cut(batch, pieces)]
        tasks = [(fold, batch) for batch in batches for fold in folds]
        is_direct = self.evaluation.shares_encoding and all(choice.loss != "hinge" for choice in choices)
        if is_direct and self._workers.count == 1 and not self.evaluation.is_bulky:
            # One factorisation is not parallelised, so the folds run in parallel instead.
            threads = None if len(self.evaluation.searched) > _THREADED_ROWS else 1
            results = iter(in_threads(lambda task: self.evaluation.on_fold(*task), tasks, threads))
        else:
            results = iter(self._workers.run(Evaluation.on_fold, tasks, stage))
        for batch in batches:
            by_choice = zip(*[next(results) for _ in folds], strict=True)
            decisions |= zip(batch, map(Outputs.join, by_choice), strict=True)
        return decisions


def _cut(batch: list[Choice], pieces: int) -> list[list[Choice]]:
    """Split a batch between kernels, only to keep the workers busy: a whole batch shares its dot products."""
    kernels = grouped(batch, lambda choice: (choice.gamma, choice.degree))
    count = min(len(kernels), pieces)
    return [[choice for kernel in kernels[start::count] for choice in kernel] for start in range(count)]


def best(trials: Sequence[Trial]) -> Trial:
    """Return the highest-scoring trial. Ties go to the lower log loss if `is_smooth`, then to the first."""
    leaders = _leaders(trials, lambda trial: trial.score)
    return (_leaders(leaders, lambda trial: -trial.loss) if trials[0].is_smooth else leaders)[0]


def _leaders(trials: Sequence[Trial], merit: Callable[[Trial], float]) -> list[Trial]:
    top = max(map(merit, trials))
    return [trial for trial in trials if merit(trial) >= top - _TIE]


class Margin(NamedTuple):
    """By how much a log loss must be lower to count as better."""

    gain: float  # as a share of the old log loss
    standard_errors: float  # of the difference


ANY = Margin(gain=0.0, standard_errors=0.0)
SOME = Margin(gain=0.005, standard_errors=0.5)
CLEAR = Margin(gain=0.02, standard_errors=1.5)


def beats(new: Trial, old: Trial, margin: Margin, in_error: bool = False) -> bool:
    """Whether `new` beats `old`: in the user's score, or else by `margin` in log loss (or error rate)."""
    if new.rows.scorer is not None and abs(new.score - old.score) > 1e-12:
        return new.score > old.score
    gain, error = new.gain_over(old, in_error)
    return gain > max(
        margin.gain * (old.error if in_error else old.loss), margin.standard_errors * error, 1e-9
    )


def challenged(leader: Trial, rivals: Sequence[Trial], margin: Margin) -> Trial:
    """The best of the rivals that beat the leader, or else the leader."""
    winners = [rival for rival in rivals if beats(rival, leader, margin)]
    return best(winners) if winners else leader


def climb(
    trials: Trials, leader: Trial, moves: list[Move], margin: Margin, is_sound: Callable[[Choice], bool]
) -> Trial:
    """Hill-climb: try each move in both directions, the last successful move first, until none improves."""
    for _ in range(_CLIMBING_STEPS):
        for move in moves:
            steps = [_moved(leader.choice, move, power) for power in (1, -1)]
            rivals = trials.run(filter(is_sound, steps))
            winner = challenged(leader, rivals, margin)
            if winner is not leader:
                leader, moves = winner, [move, *(other for other in moves if other is not move)]
                break
        else:
            break
    return leader


def rounded(value: float) -> float:
    """Round to the nearest of …, 0.1, 0.3, 1, 3, … on a log scale."""
    power, half = divmod(round(2 * math.log10(value)), 2)
    return float(f"{3 if half else 1}e{power}")


def _moved(choice: Choice, move: Move, power: int) -> Choice:
    values: dict[str, Any] = {}
    for axis, factor in move.items():
        value = getattr(choice, axis) * factor**power
        values[axis] = value if axis == "gamma" else rounded(value)
    return choice._replace(**values)
