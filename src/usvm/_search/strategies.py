"""The three searches. Each returns the plain SVM's trial and the chosen one."""

from usvm._search.grids import Grids
from usvm._search.sources import NONE, Source
from usvm._search.trials import Trial, Trials, best


def published(trials: Trials, grids: Grids, sources: list[Source]) -> tuple[Trial, Trial]:
    """The manual's two steps: C and the kernel for a plain SVM, then C*/C and ε with those fixed."""
    svm = best(trials.run(1, [NONE], grids.plain()))
    return svm, best(trials.run(2, sources, grids.around(svm.candidate)) or [svm])


def grid(trials: Trials, grids: Grids, sources: list[Source]) -> tuple[Trial, Trial]:
    """Every combination."""
    svm = best(trials.run(1, [NONE], grids.plain()))
    candidates = [candidate for plain in grids.plain() for candidate in grids.around(plain)]
    return svm, best(trials.run(2, sources, candidates) or [svm])


def auto(trials: Trials, grids: Grids, sources: list[Source]) -> tuple[Trial, Trial]:
    svm = best(trials.run(1, [NONE], grids.plain()), smooth_ties=True)
    trials.guide = svm.candidate
    return svm, best([svm, *trials.run(2, sources, grids.around(svm.candidate))], smooth_ties=True)
