"""The auto search: start from a good default, move while that pays, and let cheap trials rule out the rest.

docs/tuning.md states the rule in words.
"""

from usvm._evaluation.choice import Choice
from usvm._search.climbing import CLEAR, MANY_CLASSES, SOME, Move, Proof, beats, challenged, climb, rounded
from usvm._search.grids import Grids
from usvm._search.pools import thin_pools
from usvm._search.trials import Trial, Trials, best
from usvm._universum import Universum

SEARCHED_ROWS = 3000  # of X, at most
SQUARED_ROWS = 6000  # of X, above which a least-squares model is too large
_SQUARED_TRIAL_ROWS = 2600  # with the Universum's, above which the hinge is the quicker trial
_FEW_ROWS = 300  # to choose by
_WIDE = 100  # features
_LARGEST_C = 1e4  # in its unit
_LEAST_PULL = 3  # rows × C × gamma, in their units

_ANY = Proof(gain=0.0, standard_errors=0.0)
_TO_KEEP = Proof(gain=0.01, standard_errors=0.0)  # of a Universum against the plain SVM

_LOOKS = (1, 1 / 4), (100, 1 / 8), (10, 8)  # C and gamma, as multiples of their units
# A wider kernel is flatter, and needs a higher C to fit as closely.
_PLAIN_MOVES: list[Move] = [{"gamma": 2}, {"C": 10}, {"gamma": 0.5, "C": 10}]


def auto(trials: Trials, grids: Grids) -> tuple[Trial, Trial]:
    """The plain SVM's trial, and the chosen one."""
    search = _Search(trials, grids)
    search.tune_plain()
    chosen = search.tune_universum() if len(trials.evaluation.candidates) else search.svm
    return search.svm, chosen


class _Search:
    svm: Trial  # the best plain model

    def __init__(self, trials: Trials, grids: Grids) -> None:
        self._trials, self._grids, self._evaluation = trials, grids, trials.evaluation
        self._plain: dict[str, Trial] = {}  # the best plain model with each loss that may be chosen
        places = range(len(self._evaluation.preprocessors))
        self._scales = [grids.scales(self._evaluation.whole(place).labelled) for place in places]
        self._rows, width = self._evaluation.whole(0).labelled.X.shape
        self._binary, self._wide = len(self._trials.scorer.classes) == 2, width >= _WIDE
        self._few = self._binary and self._wide and self._trials.scorer.counts.sum() < _FEW_ROWS

    def tune_plain(self) -> None:
        """Choose the scaling, the kernel and C. Least squares finds the kernel even if a hinge follows."""
        loss, proof = self._grids.loss or "squared", CLEAR if self._few else SOME
        starts = [one for place in range(len(self._scales)) for one in self._around(loss, place, [10], [1])]
        first, *others = self._trials.run(starts)
        leader = challenged(first, others, _ANY)
        # A start that sees nothing has no slope to climb, so much wider and narrower kernels get a look.
        place = leader.choice.preprocessor
        looks = [(C, factor) for C, factor in _LOOKS if factor < 1 or self._grids.kernel == "rbf"]
        far = [choice for C, factor in looks for choice in self._around(loss, place, [C], [factor])]
        if loss == "hinge":  # warm starts make a path of costs nearly free
            far += self._around(loss, place, [0.1, 1, 10, 100], [1 / 8, 1 / 2, 1])
        leader = challenged(leader, self._trials.run(far), proof)
        self.svm = self._plain[loss] = self._climb(leader, _PLAIN_MOVES, proof)
        if self._grids.loss is not None:
            return
        if self._rows > SQUARED_ROWS:
            self.svm = self._tune_hinge()
            self._plain = {"hinge": self.svm}
        elif self._wide and len(self._trials.scorer.classes) >= MANY_CLASSES:
            # Least squares holds all other classes to one value, which costs where they are many.
            rival = best(self._trials.run(self._around("hinge", place, [100], [1 / 4])))
            by_error = self._trials.scorer.scoring is None
            if rival.score.error < self.svm.score.error if by_error else beats(rival, self.svm, SOME):
                self.svm = rival

    def tune_universum(self) -> Trial:
        """Give each candidate a trial, tune the best if it shows a clear gain, and keep it if it pays."""
        thin_pools(self._trials, self.svm.choice)
        tried: dict[Universum, Trial] = {}
        for universum in self._evaluation.candidates:
            parts = [trial for part, trial in tried.items() if universum.extends(part)]
            if not parts or any(self._gains(trial, _TO_KEEP if self._binary else CLEAR) for trial in parts):
                tried[universum] = self._try(universum, self._loss_for(universum))
        suspects = self._evaluation.task.suspects or {}
        tried = {
            universum: trial
            for universum, trial in tried.items()
            if self._gains(trial, CLEAR) or not any(pool.origin.name in suspects for pool in universum.pools)
        }
        leader = best(list(tried.values()) or [self.svm])
        automatic = self._evaluation.candidates.automatic
        if self._few and automatic is not None and self._trials.scorer.scoring is None:
            # So few rows hardly tell candidates apart, and generated rows help wide data more often than not.
            default = tried[self._evaluation.candidates[automatic]]
            return challenged(challenged(default, [leader], SOME), [self.svm], CLEAR)
        if self._gains(leader, CLEAR):
            leader = self._climb(leader, [{"ratio": 10 if leader.choice.loss == "squared" else 3}], SOME)
        return leader if beats(leader, self.svm, _TO_KEEP) else self.svm

    def _around(self, loss: str, place: int, Cs: list[float], factors: list[float]) -> list[Choice]:
        """Plain choices at these costs and multiples of the default gamma, unless the user gave others."""
        unit, gamma = self._scales[place]
        return self._grids.spread(
            self._grids.start(loss, place),
            C=tuple(rounded(unit * C) for C in Cs),
            gamma=tuple(gamma * factor for factor in factors),
            degree=(2, 3, 4),
        )

    def _gains(self, trial: Trial, proof: Proof) -> bool:
        return beats(trial, self._plain[trial.choice.loss], proof)

    def _loss_for(self, universum: Universum) -> str:
        size = len(self._evaluation.searched) + universum.size
        may_change = self._grids.loss is None and self._binary
        return "hinge" if may_change and size > _SQUARED_TRIAL_ROWS else next(iter(self._plain))

    def _tune_hinge(self) -> Trial:
        """The plain SVM with the hinge, from the kernel that least squares has found."""
        found = self._plain["squared"].choice
        unit = self._scales[found.preprocessor][0]
        start = self._grids.start("hinge", found.preprocessor)._replace(
            gamma=found.gamma, degree=found.degree
        )
        first, *others = self._trials.run(self._grids.spread(start, C=(10 * unit, unit, 100 * unit)))
        return self._climb(challenged(first, others, SOME), _PLAIN_MOVES[:2], SOME)

    def _try(self, universum: Universum, loss: str) -> Trial:
        """A candidate at the plain SVM's C and kernel. The plain side gets any loss that a Universum does."""
        if loss not in self._plain:
            self._plain[loss] = self._tune_hinge()
            self.svm = challenged(self.svm, [self._plain[loss]], SOME)
        start = self._plain[loss].choice._replace(universum=universum.name)
        ratios: tuple[float, ...] = (0.01, 0.03, 0.1, 0.3) if self._binary else (0.03,)
        if loss == "squared":
            # Once the labelled rows are fitted closely, the best cost of a Universum row hardly depends on C.
            ratio = rounded(min(1, self._scales[start.preprocessor][0] / start.C))
            ratios = (ratio, rounded(ratio / 10)) if self._binary and not universum.generators else (ratio,)
        epsilons = (0.02, 0.1) if self._binary else (0.1,)
        return best(self._trials.run(self._grids.spread(start, ratio=ratios, epsilon=epsilons)))

    def _climb(self, leader: Trial, moves: list[Move], proof: Proof) -> Trial:
        free = [move for move in moves if not move.keys() & self._grids.given.keys()]
        unit, gamma = self._scales[leader.choice.preprocessor]
        rows = max(self._rows, self._evaluation.task.labelled.weights.sum())

        def is_sound(choice: Choice) -> bool:
            """The log loss ignores scale, but outputs that hardly vary drown in a shift of the intercept."""
            width = choice.gamma / gamma if isinstance(choice.gamma, float) else 1
            varies = rows * choice.C / unit * width >= _LEAST_PULL
            return bool(choice.universum or (varies and max(_LARGEST_C * unit, leader.choice.C) >= choice.C))

        return climb(self._trials, leader, free, proof, is_sound)
