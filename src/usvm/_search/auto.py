"""The auto search: start from a good default, move while that pays, and let cheap trials rule out the rest.

docs/search.md states the rule in words.
"""

import math
from collections.abc import Sequence

from usvm._evaluation.choice import Choice
from usvm._search.grids import Grids
from usvm._search.pools import thin_pools
from usvm._search.trials import Trial, Trials, best
from usvm._universum import Universum

SEARCHED_ROWS = 3000  # of X, at most
_SEEDED_ROWS = 300  # up to which a coarse grid is tried before the climb
_SQUARED_ROWS = 6000  # of X, above which a least-squares model is too large
_SQUARED_TRIAL_ROWS = 2600  # with the Universum's, above which the hinge is the quicker trial
_MOVES = 12  # in one climb, at most
_LEAST_GAIN = 0.002  # of the log loss, for a move
_UNIVERSUM_GAIN = 0.01  # of the log loss, for a Universum to be kept
_ERRORS = 0.5  # the standard errors by which a move must gain
_HINGE_ROWS = 10**9

Move = dict[str, float]  # a factor for each axis


def auto(trials: Trials, grids: Grids) -> tuple[Trial, Trial]:
    """The plain SVM's trial, and the chosen one."""
    search = _Search(trials, grids)
    search.tune_plain()
    usvm = search.tune_universum() if len(trials.evaluation.candidates) else None
    svm = search.svm()
    return svm, usvm if usvm is not None and _beats(usvm, svm, _UNIVERSUM_GAIN, 0) else svm


def _beats(new: Trial, old: Trial, least: float = _LEAST_GAIN, errors: float | None = None) -> bool:
    """Whether `new` is better by enough to matter: in the user's score, or else in the log loss."""
    if new.score.scorer.scoring is not None and abs(new.score.mean - old.score.mean) > 1e-12:
        return new.score.mean > old.score.mean
    gain, error = new.score.gain_over(old.score)
    return gain > max(least * old.score.loss, (_ERRORS if errors is None else errors) * error)


def _challenged(leader: Trial, rivals: Sequence[Trial]) -> Trial:
    winners = [rival for rival in rivals if _beats(rival, leader)]
    return best(winners) if winners else leader


class _Search:
    def __init__(self, trials: Trials, grids: Grids) -> None:
        self._trials, self._grids, self._evaluation = trials, grids, trials.evaluation
        self._plain: dict[str, Trial] = {}  # the best plain model with each loss
        self._binary = len(self._evaluation.data.classes) == 2

    def svm(self) -> Trial:
        first, *others = self._plain.values()
        return _challenged(first, others)

    def tune_plain(self) -> None:
        """Choose the scaling, the kernel and C. Least squares finds the kernel even if a hinge follows."""
        loss, grids = self._grids.loss or "squared", self._grids
        starts, seeds = [], []
        for place in range(len(self._evaluation.preprocessors)):
            unit, gamma = grids.units(self._evaluation.whole(place).labelled)
            start, degrees = grids.start(loss, place), (2, 3, 4)
            starts += grids.spread(start, C=(10 * unit,), gamma=(gamma,), degree=degrees)
            if loss == "hinge" or len(self._evaluation.rows) <= _SEEDED_ROWS:
                Cs = tuple(_rounded(unit * C) for C in (0.1, 1, 10, 100))
                factors = (1 / 16, 1 / 4, 1, 4) if grids.kernel == "rbf" else (1 / 4, 1)
                seeds += grids.spread(
                    start, C=Cs, gamma=tuple(gamma * one for one in factors), degree=degrees
                )
        leader = best(self._trials.run(starts))
        self._plain[loss] = self._climb(_challenged(leader, self._trials.run(seeds)), self._plain_moves())
        if grids.loss is None and len(self._evaluation.whole(0).labelled.rows) > _SQUARED_ROWS:
            self._plain = {"hinge": self._with_hinge()}

    def tune_universum(self) -> Trial:
        """Give each candidate a trial, and tune the best if it shows any gain."""
        thin_pools(self._trials, self.svm().choice)
        tried: dict[str, Trial] = {}
        candidates = list(self._evaluation.candidates)
        for universum in candidates:
            parts = [one.name for one in candidates if universum.extends(one)]
            if not parts or any(self._pays(tried[name]) for name in parts if name in tried):
                tried[universum.name] = self._try(universum, self._loss_for(universum))
        leader = best(list(tried.values()))
        if not self._pays(leader):
            return leader
        leader = self._climb(leader, self._universum_moves(leader))
        if self._grids.loss is None and self._binary and len(self._evaluation.rows) >= _HINGE_ROWS:
            rival = self._try(self._evaluation.candidates[leader.choice.universum], "hinge")
            leader = _challenged(leader, [self._climb(rival, self._universum_moves(rival))])
        return leader

    def _pays(self, trial: Trial) -> bool:
        return _beats(trial, self._plain[trial.choice.loss], _UNIVERSUM_GAIN, 0)

    def _loss_for(self, universum: Universum) -> str:
        size = len(self._evaluation.rows) + universum.size
        may_change = self._grids.loss is None and self._binary
        return "hinge" if may_change and size > _SQUARED_TRIAL_ROWS else next(iter(self._plain))

    def _with_hinge(self) -> Trial:
        """The plain SVM with the hinge, tuned from the kernel that least squares has found."""
        found = self._plain["squared"].choice
        unit = self._grids.units(self._evaluation.whole(found.preprocessor).labelled)[0]
        start = self._grids.start("hinge", found.preprocessor)._replace(
            gamma=found.gamma, degree=found.degree
        )
        first, *others = self._trials.run(self._grids.spread(start, C=(10 * unit, unit, 100 * unit)))
        return self._climb(_challenged(first, others), [{"C": 10}, {"gamma": 2}])

    def _try(self, universum: Universum, loss: str) -> Trial:
        if loss not in self._plain:
            self._plain[loss] = self._with_hinge()
        start = self._plain[loss].choice._replace(universum=universum.name)
        unit = self._grids.units(self._evaluation.whole(start.preprocessor).labelled)[0]
        ratios: tuple[float, ...] = (0.01, 0.03, 0.1, 0.3)
        if loss == "squared":
            # The best cost of a Universum row hardly depends on C, once the labelled rows are fitted closely.
            ratio = _rounded(min(1, unit / start.C))
            ratios = (ratio, _rounded(ratio / 10)) if self._binary and not universum.generators else (ratio,)
        epsilons = (0.02, 0.1)
        return best(self._trials.run(self._grids.spread(start, ratio=ratios, epsilon=epsilons)))

    def _plain_moves(self) -> list[Move]:
        # A wider kernel is flatter, and needs a higher C to fit as closely.
        return [{"gamma": 2}, {"C": 10}, {"gamma": 0.5, "C": 10}]

    def _universum_moves(self, leader: Trial) -> list[Move]:
        return [{"ratio": 3}, {"gamma": 2}] if leader.choice.loss == "squared" else [{"ratio": 3}]

    def _climb(self, leader: Trial, moves: list[Move]) -> Trial:
        """Try each move in both directions, and take any that pays, until none does."""
        moves = [move for move in moves if not move.keys() & self._grids.given.keys()]
        for _ in range(_MOVES):
            for move in moves:
                steps = [_moved(leader.choice, move, power) for power in (1, -1)]
                winner = _challenged(leader, self._trials.run(filter(self._is_sound, steps)))
                if winner is not leader:
                    leader = winner
                    moves = [move, *(other for other in moves if other is not move)]
                    break
            else:
                break
        return leader

    def _is_sound(self, choice: Choice) -> bool:
        unit = self._grids.units(self._evaluation.whole(choice.preprocessor).labelled)[0]
        return 1e-3 <= choice.C / unit <= 1e5


def _moved(choice: Choice, move: Move, power: int) -> Choice:
    values = {axis: getattr(choice, axis) * factor**power for axis, factor in move.items()}
    return choice._replace(
        **{axis: value if axis == "gamma" else _rounded(value) for axis, value in values.items()}
    )


def _rounded(value: float) -> float:
    """The nearest of …, 0.1, 0.3, 1, 3, …"""
    power, half = divmod(round(2 * math.log10(value)), 2)
    return float(f"{3 if half else 1}e{power}")
