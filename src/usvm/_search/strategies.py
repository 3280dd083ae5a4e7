"""The three searches. Each returns the plain SVM's trial and the chosen one."""

from collections.abc import Callable

from usvm._search.fitting import Candidate
from usvm._search.grids import Grids
from usvm._search.sources import NONE, Source
from usvm._search.trials import Trial, Trials, best

_WIDENINGS = 5  # at most, in each step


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
    """The two steps on grids that widen, with the plain SVM kept unless a Universum does better."""
    svm = _climb(trials, 1, [NONE], grids, Grids.plain)
    if not sources:
        return svm, svm
    trials.guide = svm.candidate
    usvm = _climb(trials, 2, sources, grids, lambda wider: wider.around(svm.candidate))
    return svm, usvm if trials.judge.prefers(usvm.marks, svm.marks) else svm


def _climb(
    trials: Trials,
    step: int,
    sources: list[Source],
    grids: Grids,
    candidates: Callable[[Grids], list[Candidate]],
) -> Trial:
    """The best trial. While it lies on an edge of the grid and widening pays, the grid grows that way."""
    leader = best(trials.run(step, sources, candidates(grids)), smooth_ties=True)
    for _ in range(_WIDENINGS):
        grids, last = grids.widened(leader.candidate), leader
        leader = best([last, *trials.run(step, [last.source], candidates(grids))], smooth_ties=True)
        if not trials.judge.prefers(leader.marks, last.marks):
            break
    return leader
