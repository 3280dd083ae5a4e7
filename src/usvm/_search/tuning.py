"""What a search has found, and the models that follow from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from usvm._estimators.wrapper import last_step
from usvm._evaluation.scoring import Score
from usvm._search.trials import Trial, Trials, best
from usvm._types import Array


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One model's decisions on the rows that the search held out."""

    rows: Array | None  # their numbers in X; None for a validation set
    y: Array
    decisions: Array
    score: Score


class Tuning:
    """Each candidate Universum goes by its name, and the plain SVM by the empty one."""

    def __init__(self, trials: Trials, svm: Trial, chosen: Trial) -> None:
        self.trials, self.svm, self.chosen = trials, svm, chosen
        self.candidates = trials.evaluation.candidates
        self._models: dict[str, Any] = {}

    def trial(self, name: str) -> Trial:
        """The best trial of a candidate. A union that auto skipped gets one now, like its best rival's."""
        for trial in self.svm, self.chosen:
            if trial.choice.universum == name:
                return trial
        tried = [trial for trial in self.trials.done.values() if trial.choice.universum]
        own = [trial for trial in tried if trial.choice.universum == name]
        return best(own or self.trials.run([best(tried).choice._replace(universum=name)]))

    def model(self, name: str) -> Any:
        """That trial's model, fitted to all of X when it is first asked for, and calibrated."""
        if name not in self._models:
            trial = self.trial(name)
            model, failures = self.trials.evaluation.model(trial.choice)
            last_step(model).calibration_ = trial.score.calibration
            self.trials.failures += failures
            self._models[name] = model
        return self._models[name]

    def held_out(self, name: str) -> HeldOut:
        evaluation, score = self.trials.evaluation, self.trial(name).score
        rows = (
            None
            if evaluation.data.y_val is not None
            else np.concatenate([held for _, held in evaluation.splits])
        )
        return HeldOut(rows, evaluation.data.classes[evaluation.truth.codes], score.values, score)

    def universum_rows(self, name: str) -> dict[str, Array]:
        """For each pool of a candidate, the numbers of the rows that its model trains on."""
        return {pool.name: pool.numbers for pool in self.candidates[name].pools}
