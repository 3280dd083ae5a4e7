"""The record of a search: every choice that it has tried, how to try more, and the models that follow."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import rankdata

from usvm._engine.block import grouped
from usvm._engine.engine import Outputs
from usvm._estimators.classifier import steps_of
from usvm._evaluation.choice import Choice
from usvm._evaluation.evaluation import Evaluation
from usvm._evaluation.scoring import Aim, Score, Scorer
from usvm._runtime.tasks import Workers
from usvm._runtime.threads import in_threads
from usvm._universum import Candidates

_TIE = 1e-6  # scores closer than this differ by rounding alone, as when a hard margin makes C irrelevant
_THREADED_ROWS = 200  # with fewer, threads only wait for the interpreter
_STAGES = "Tuning the SVM", "Tuning the U-SVM", "Learning from the pile"


@dataclass(frozen=True, eq=False)
class Trial:
    choice: Choice
    score: Score


class Trials:
    # The search's choice, and what it would have been with no pile.
    chosen: Trial
    without_pile: Trial
    make_up: Callable[[str], Trial]  # gives a trial to a candidate that the search skipped

    def __init__(self, evaluation: Evaluation, aim: Aim, n_jobs: int | None, verbose: bool) -> None:
        self.evaluation = evaluation
        self.scorer = Scorer(
            evaluation.scored, evaluation.splits, evaluation.parameters, aim, evaluation.is_auto
        )
        self.done: dict[Choice, Trial] = {}
        self.failures: list[str | None] = []
        # By the name of a candidate Universum, which is empty for the plain SVM:
        self.winners: dict[str, Trial] = {}  # the trials that the search's rule has settled on
        self._fitted: dict[Choice, Any] = {}
        self._on_all_rows: dict[Choice, Score] = {}
        self._n_jobs, self._verbose = n_jobs, verbose
        self._workers: Workers[Evaluation] | None = None

    def use(self, candidates: Candidates) -> None:
        self.evaluation.use(candidates)
        self._workers = None  # they hold a copy of the evaluation

    def run(self, choices: Iterable[Choice]) -> list[Trial]:
        """The trials of these choices, in that order. None is made twice."""
        choices = list(dict.fromkeys(choices))
        new = [choice for choice in choices if choice not in self.done]
        if new:
            stage = _STAGES[_step(new[0]) - 1]
            decisions = self._decide(new, stage)
            for choice in new:
                self.failures += decisions[choice].failures
                self.done[choice] = Trial(choice, Score(self.scorer, decisions[choice]))
            if self._verbose:
                leader = best([self.done[choice] for choice in new])
                print(f"[usvm] {stage}: {leader.score.mean:.4f} at {leader.choice.params()}", file=sys.stderr)
        return [self.done[choice] for choice in choices]

    def best_of(self, name: str) -> Trial:
        """A candidate's best trial with the plain SVM's loss. One that auto skipped gets it now."""
        wanted = 2, name, self.winners[""].choice.loss
        own = [one for key, one in self.done.items() if (_step(key), key.universum, key.loss) == wanted]
        return self.winners.get(name) or (best(own) if own else self.make_up(name))

    def on_all_rows(self, trial: Trial) -> Score:
        """Its score with every labelled row held out, also where the search did not use them all."""
        if (evaluation := self.evaluation.on_all_rows()) is self.evaluation:
            return trial.score
        if trial.choice not in self._on_all_rows:
            (again,) = Trials(evaluation, self.scorer.aim, self._n_jobs, verbose=False).run([trial.choice])
            self._on_all_rows[trial.choice] = again.score
        return self._on_all_rows[trial.choice]

    def final_score(self, trial: Trial) -> Score:
        """That which sets its threshold. One for a sensitivity does not carry over from a sample."""
        return trial.score if self.scorer.sensitivity is None else self.on_all_rows(trial)

    def fitted(self, trial: Trial) -> Any:
        """Its estimator, fitted to all labelled rows when it is first asked for, with its threshold."""
        if (choice := trial.choice) not in self._fitted:
            self._fitted[choice], failures = self.evaluation.fitted(choice)
            svc, score = steps_of(self._fitted[choice])[-1], self.final_score(trial)
            svc.calibration_ = score.calibration
            if (shift := score.shift) is not None:
                svc.expansion_ = replace(svc.expansion_, intercept=svc.intercept_ + shift)
                svc.calibration_ = svc.calibration_.after(shift)
            self.failures += failures
        return self._fitted[choice]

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
        self._workers = self._workers or Workers(self.evaluation, self._n_jobs)
        splits = range(len(self.evaluation.splits))
        pieces = -(-self._workers.count // (len(refitted) * len(splits)))
        batches = [piece for batch in refitted for piece in _cut(batch, pieces)]
        tasks = [(split, batch) for batch in batches for split in splits]
        is_direct = self.evaluation.fit_once and all(one.loss != "hinge" for one in choices)
        if is_direct and self._workers.count == 1 and not self.evaluation.is_bulky:
            # A factorisation is one piece of work, so the cores go to the splits.
            threads = None if len(self.evaluation.searched) > _THREADED_ROWS else 1
            results = iter(in_threads(lambda task: self.evaluation.on_split(*task), tasks, threads))
        else:
            results = iter(self._workers.run(Evaluation.on_split, tasks, stage))
        for batch in batches:
            by_choice = zip(*[next(results) for _ in splits], strict=True)
            decisions |= zip(batch, map(Outputs.join, by_choice), strict=True)
        return decisions

    def results(self) -> dict[str, Any]:
        """In the form of scikit-learn's `cv_results_`."""
        trials = list(self.done.values())
        params = [self.evaluation.params(trial.choice) for trial in trials]
        names = dict.fromkeys([*(name for one in params for name in one if name != "universum"), "epsilon"])
        splits = np.array([trial.score.splits for trial in trials])
        scaled = [bool(getattr(one, "scale", False)) for one in self.evaluation.preprocessors]
        unset = {"multi_class": self.evaluation.parameters["multi_class"]}
        columns = {
            "step": [_step(trial.choice) for trial in trials],
            "universum": [trial.choice.universum for trial in trials],
            "ratio": [trial.choice.ratio for trial in trials],
            "scaled": [scaled[trial.choice.preprocessor] for trial in trials],
            **{f"param_{name}": [(unset | one).get(name, np.nan) for one in params] for name in names},
            **{f"split{index}_test_score": scores for index, scores in enumerate(splits.T)},
            "mean_test_score": splits.mean(axis=1),
            "std_test_score": splits.std(axis=1),
            "rank_test_score": rankdata(-splits.mean(axis=1).round(12), method="min").astype(int),
            "mean_test_error": [trial.score.reported_error for trial in trials],
        }
        return {"params": params} | {name: np.asarray(column) for name, column in columns.items()}


def _step(choice: Choice) -> int:
    return 3 if choice.pile else 2 if choice.universum else 1


def _cut(batch: list[Choice], pieces: int) -> list[list[Choice]]:
    """A batch shares its dot products. It is cut, between kernels, only to keep the workers busy."""
    kernels = grouped(batch, lambda choice: (choice.gamma, choice.degree))
    count = min(len(kernels), pieces)
    return [[one for kernel in kernels[start::count] for one in kernel] for start in range(count)]


def best(trials: Sequence[Trial]) -> Trial:
    """The highest score. The first entry wins a tie, unless the log loss is to break it."""
    leaders = _leaders(trials, lambda score: score.mean)
    return (_leaders(leaders, lambda score: -score.loss) if trials[0].score.scorer.smooth else leaders)[0]


def _leaders(trials: Sequence[Trial], merit: Callable[[Score], float]) -> list[Trial]:
    top = max(merit(trial.score) for trial in trials)
    return [trial for trial in trials if merit(trial.score) >= top - _TIE]
