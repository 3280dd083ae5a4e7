"""The auto search: start from a good default, and change it only where the held-out rows show a gain.

docs/methods/search.md states the rule in words.
"""

from typing import Any

from usvm._evaluation.choice import Choice
from usvm._kernels.distances import median_distance
from usvm._search.climbing import ANY, CLEAR, SOME, Move, Proof, beats, challenged, climb, rounded
from usvm._search.forms import Forms
from usvm._search.grids import Grids, nearest_power
from usvm._search.pools import thin_pools
from usvm._search.trials import Trial, Trials, best
from usvm._universum import Universum

_FEW_ROWS, _WIDE = 300, 100  # rows to choose by, and features
_LARGEST_C = 1e4  # in its unit
_LEAST_PULL = 3  # rows × C × gamma, in their units
_WILD = 10  # the mean squared distance over the median one
_TO_KEEP = Proof(gain=0.01, standard_errors=0.0)  # of a Universum against the plain SVM

# Settings are C and gamma, as multiples of their units.
_START, _LOGISTIC = (10.0, 1.0), (300, 1 / 8)
_WIDER, _NARROWER = [(1.0, 1 / 4), (100.0, 1 / 8)], [(10.0, 8.0)]
# A wider kernel is flatter, and needs a higher C to fit as closely.
_PLAIN_MOVES: list[Move] = [{"gamma": 2}, {"C": 10}, {"gamma": 0.5, "C": 10}]


def auto(trials: Trials, grids: Grids) -> tuple[Trial, Trial]:
    """The plain SVM's trial, and the chosen one."""
    search = _Search(trials, grids)
    separate = search.tune_plain()
    svm = search.join_classes(separate)
    trials.make_up = lambda name: search.try_universum(trials.evaluation.candidates[name], svm.choice)
    return svm, search.tune_universum(svm, separate) if len(trials.evaluation.candidates) else svm


class _Search:
    def __init__(self, trials: Trials, grids: Grids) -> None:
        self._trials, self._grids, self._evaluation = trials, grids, trials.evaluation
        self._forms = Forms(self._evaluation, grids)
        self._rows, width = self._evaluation.whole(0).labelled.X.shape
        self._is_binary = len(trials.scorer.classes) == 2
        self._are_few = self._is_binary and width >= _WIDE and trials.scorer.counts.sum() < _FEW_ROWS
        self._proof = CLEAR if self._are_few else SOME
        self._narrowing: dict[tuple[Any, int], float] = {}  # of gamma's unit, by kernel and preprocessor

    def tune_plain(self) -> Trial:
        forms = self._forms
        first, *others = map(self._first, forms.starts())
        leader = challenged(first, others, ANY)
        if not forms.may_climb:
            return challenged(leader, list(map(self._first, forms.discriminant(leader.choice))), ANY)
        # A start that sees nothing has no slope to climb, so distant settings get a look.
        looks = _WIDER + _NARROWER * (leader.choice.kernel in ("rbf", "adaptive"))
        leader = self._climb(challenged(leader, self._at(leader.choice, looks), self._proof))
        if forms.may_adapt:
            rival = self._first(leader.choice._replace(kernel="adaptive"))
            if not beats(leader, rival, CLEAR):
                leader = challenged(self._climb(rival), [leader], SOME)
        return leader

    def join_classes(self, separate: Trial) -> Trial:
        """Try the models in which the classes compete."""
        forms, leader = self._forms, separate
        if forms.may_be_logistic:
            leader = challenged(leader, self._at(leader.choice._replace(loss="logistic"), [_LOGISTIC]), SOME)
        if forms.may_stack:
            (rival,) = self._trials.run([separate.choice._replace(stacked=True)])
            if beats(rival, separate, SOME) and not beats(leader, rival, CLEAR):
                leader = challenged(leader, [self._climb(rival)], SOME)
        return leader

    def tune_universum(self, svm: Trial, separate: Trial) -> Trial:
        """Give each candidate a trial, tune the best if it shows a clear gain, and keep it if it pays.

        The logistic loss is dear, so a candidate must first gain on `separate`, the model that it beat.
        """
        thin_pools(self._trials, svm.choice)
        candidates, suspects = self._evaluation.candidates, self._evaluation.task.suspects or {}
        tried: dict[Universum, Trial] = {}
        for place, universum in enumerate(candidates):
            parts = [tried.get(part, svm) for part in list(candidates)[:place] if universum.extends(part)]
            if parts and not any(beats(one, svm, _TO_KEEP if self._is_binary else CLEAR) for one in parts):
                continue
            is_dear = svm.choice.loss != separate.choice.loss
            if not is_dear or beats(self.try_universum(universum, separate.choice), separate, _TO_KEEP):
                tried[universum] = self.try_universum(universum, svm.choice)
        tried = {
            universum: trial
            for universum, trial in tried.items()
            if beats(trial, svm, CLEAR) or not any(pool.origin.name in suspects for pool in universum.pools)
        }
        leader = best(list(tried.values()) or [svm])
        if self._are_few and candidates.automatic is not None and self._trials.scorer.scoring is None:
            # So few rows hardly tell candidates apart, and generated rows help wide data more often than not.
            generated = tried[candidates[candidates.automatic]]
            return challenged(challenged(generated, [leader], SOME), [svm], CLEAR)
        if beats(leader, svm, CLEAR):
            leader = self._climb(leader, [{"ratio": 3 if leader.choice.loss == "hinge" else 10}], SOME)
        return leader if beats(leader, svm, _TO_KEEP) else svm

    def _units(self, choice: Choice) -> tuple[float, float]:
        C, gamma = self._grids.units(choice.kernel, self._evaluation.whole(choice.preprocessor))
        return C, gamma * self._narrowing.get((choice.kernel, choice.preprocessor), 1)

    def _at(self, start: Choice, settings: list[tuple[float, float]]) -> list[Trial]:
        """Plain trials at these settings, unless the user gave other values."""
        C_unit, gamma_unit = self._units(start)
        return self._trials.run(
            choice
            for C, gamma in settings
            for choice in self._grids.spread(
                start, C=(rounded(C_unit * C),), gamma=(gamma_unit * gamma,), degree=(2, 3, 4)
            )
        )

    def _first(self, start: Choice) -> Trial:
        """The default setting, or the best of the user's."""
        first, *others = self._at(start, [_START])
        leader = challenged(first, others, ANY)
        # A few wild cells may have set gamma's unit, so the median gets a trial too.
        if start.kernel == "rbf" and "gamma" not in self._grids.given:
            typical = 2 / median_distance(self._evaluation.whole(start.preprocessor).labelled.X)
            if (factor := nearest_power(typical / self._units(start)[1], 2)) > _WILD:
                rival = best(self._at(start, [(_START[0], factor)]))
                if beats(rival, leader, ANY):
                    leader, self._narrowing[start.kernel, start.preprocessor] = rival, factor
        return leader

    def try_universum(self, universum: Universum, svm: Choice) -> Trial:
        """A candidate at the plain SVM's C and kernel."""
        start = svm._replace(universum=universum.name)
        ratios: tuple[float, ...] = (0.01, 0.03, 0.1, 0.3) if self._is_binary else (0.03,)
        if svm.loss != "hinge":
            # Once the labelled rows are fitted closely, the best cost of a Universum row hardly depends on C.
            ratio = rounded(min(1, self._units(svm)[0] / start.C))
            ratios = (
                (ratio, rounded(ratio / 10)) if self._is_binary and not universum.generators else (ratio,)
            )
        epsilons = (0.02, 0.1) if self._is_binary else (0.1,)
        return best(self._trials.run(self._grids.spread(start, ratio=ratios, epsilon=epsilons)))

    def _climb(self, leader: Trial, moves: list[Move] = _PLAIN_MOVES, proof: Proof | None = None) -> Trial:
        free = [move for move in moves if not move.keys() & self._grids.fixed(leader.choice.kernel).keys()]
        unit, gamma = self._units(leader.choice)
        rows = max(self._rows, self._evaluation.task.labelled.weights.sum())

        def is_sound(choice: Choice) -> bool:
            """The log loss ignores scale, but outputs that hardly vary drown in a shift of the intercept."""
            width = choice.gamma / gamma if isinstance(choice.gamma, float) else 1
            varies = rows * choice.C / unit * width >= _LEAST_PULL
            return bool(choice.universum or (varies and max(_LARGEST_C * unit, leader.choice.C) >= choice.C))

        return climb(self._trials, leader, free, proof or self._proof, is_sound)
