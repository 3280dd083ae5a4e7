"""The searches of Cherkassky and Dhar's MATLAB manual. Each returns the plain and the chosen trial."""

from usvm._learn.search.grids import Choice, Grids
from usvm._learn.search.trials import Trial, Trials, best

_CS = 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0
_GAMMAS = tuple(2.0**power for power in range(-8, 5, 2))
_RATIOS = 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0
_EPSILONS = 0.0, 0.02, 0.05, 0.1, 0.2


def published(trials: Trials, grids: Grids) -> tuple[Trial, Trial]:
    """Search in two steps: C and the kernel for a plain SVM, then C*/C and ε with those fixed."""
    svm = best(trials.run(_plain(trials, grids)))
    return svm, best(trials.run(_with_universums(trials, grids, [svm.choice])) or [svm])


def grid(trials: Trials, grids: Grids) -> tuple[Trial, Trial]:
    """Try every combination of the grids' values."""
    plain = _plain(trials, grids)
    svm = best(trials.run(plain))
    return svm, best(trials.run(_with_universums(trials, grids, plain)) or [svm])


def _plain(trials: Trials, grids: Grids) -> list[Choice]:
    choices = []
    for place in range(len(trials.evaluation.prepared.scalings)):
        gammas = _GAMMAS
        if grids.kernel == "poly":
            gammas = (grids.scales("poly", trials.evaluation.prepared.encoding(place))[1],)
        choices += grids.spread(grids.start(place), C=_CS, gamma=gammas, degree=(2, 3, 4))
    return choices


def _with_universums(trials: Trials, grids: Grids, plain: list[Choice]) -> list[Choice]:
    return [
        choice
        for universum in trials.evaluation.candidates
        for svm in plain
        for choice in grids.spread(svm._replace(universum=universum.name), ratio=_RATIOS, epsilon=_EPSILONS)
    ]
