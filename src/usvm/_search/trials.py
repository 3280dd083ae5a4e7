"""The record of a search: every candidate that it has tried, and how to try more."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import rankdata

from usvm._search.fitting import Candidate, grouped, held_out_decisions
from usvm._search.folds import Folds
from usvm._search.scoring import Judge, Marks
from usvm._search.sources import NONE, Source
from usvm._tasks import Workers
from usvm._types import Array

_STAGES = {1: "Tuning the SVM", 2: "Tuning the U-SVM"}
_TIE = 1e-6  # scores closer than this differ by rounding alone, as when a hard margin makes C irrelevant


@dataclass(frozen=True)
class Trial:
    step: int
    source: Source
    candidate: Candidate
    marks: Marks

    def params(self) -> dict[str, Any]:
        params = self.candidate.params()
        if self.source == NONE:
            del params["epsilon"]
        if generators := self.source.generators:
            params["universum"] = generators[0] if len(generators) == 1 else list(generators)
        return params


class Trials:
    def __init__(self, folds: Folds, judge: Judge, n_jobs: int | None, verbose: bool) -> None:
        self.folds, self.judge, self._workers, self._verbose = folds, judge, Workers(folds, n_jobs), verbose
        self.guide: Candidate | None = None  # the plain SVM that picks from large pools
        self.shortfalls: list[str | None] = []
        self._done: dict[tuple[Source, Candidate], Trial] = {}

    def run(self, step: int, sources: Sequence[Source], candidates: Iterable[Candidate]) -> list[Trial]:
        """The trials of these candidates with each source, in that order. None is made twice."""
        candidates = list(dict.fromkeys(candidates))
        new = {source: [one for one in candidates if (source, one) not in self._done] for source in sources}
        if not any(new.values()):
            return [self._done[source, one] for source in sources for one in candidates]
        tasks = [
            (index, source, self.guide, batch)
            for source, todo in new.items()
            for batch in self._batches(todo, len(sources))
            for index in range(len(self.folds))
        ]
        decisions: dict[tuple[Source, Candidate], list[Array]] = {}
        for task, (values, shortfalls) in zip(
            tasks, self._workers.run(held_out_decisions, tasks, _STAGES[step]), strict=True
        ):
            self.shortfalls += shortfalls
            for candidate, decision in values.items():
                decisions.setdefault((task[1], candidate), []).append(decision)
        for source, todo in new.items():
            for one in todo:
                self._done[source, one] = Trial(step, source, one, self.judge.mark(decisions[source, one]))
        trials = [self._done[source, one] for source in sources for one in candidates]
        if self._verbose:
            leader = best(trials)
            print(f"[usvm] {_STAGES[step]}: {leader.marks.score:.4f} at {leader.params()}", file=sys.stderr)
        return trials

    def _batches(self, candidates: list[Candidate], sources: int) -> list[list[Candidate]]:
        """One batch shares its dot products. It is cut, between kernels, only to keep the workers busy."""
        kernels = grouped(candidates, lambda candidate: candidate.kernel)
        count = min(len(kernels), -(-self._workers.count // (sources * len(self.folds))))
        return [[one for kernel in kernels[start::count] for one in kernel] for start in range(count)]

    def index(self, trial: Trial) -> int:
        return list(self._done).index((trial.source, trial.candidate))

    def results(self) -> dict[str, Any]:
        """In the form of scikit-learn's `cv_results_`."""
        trials = list(self._done.values())
        params = [trial.params() for trial in trials]
        splits = np.array([trial.marks.splits for trial in trials])
        columns = {
            "step": [trial.step for trial in trials],
            "universum": [trial.source.name for trial in trials],
            "ratio": [trial.candidate.ratio for trial in trials],
            **{
                f"param_{name}": [one.get(name, np.nan) for one in params]
                for name in trials[0].candidate.params()
            },
            **{f"split{index}_test_score": scores for index, scores in enumerate(splits.T)},
            "mean_test_score": splits.mean(axis=1),
            "std_test_score": splits.std(axis=1),
            "rank_test_score": rankdata(-splits.mean(axis=1).round(12), method="min").astype(int),
            "mean_test_error": [trial.marks.error for trial in trials],
        }
        return {"params": params} | {name: np.asarray(column) for name, column in columns.items()}


def best(trials: Iterable[Trial], *, smooth_ties: bool = False) -> Trial:
    """The highest score. The first entry wins a tie, unless the smooth error is to break it."""
    leaders = _leaders(list(trials), lambda marks: marks.score)
    return (_leaders(leaders, lambda marks: -marks.smooth) if smooth_ties else leaders)[0]


def _leaders(trials: list[Trial], merit: Callable[[Marks], float]) -> list[Trial]:
    top = max(merit(trial.marks) for trial in trials)
    return [trial for trial in trials if merit(trial.marks) >= top - _TIE]
