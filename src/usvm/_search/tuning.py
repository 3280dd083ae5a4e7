"""What a search has found, and the models that follow from it."""

from typing import Any

from usvm._estimators.classifier import steps_of
from usvm._search.trials import Trial, Trials, best
from usvm._types import Array


class Tuning:
    """Each candidate Universum goes by its name, and the plain SVM by the empty one."""

    def __init__(self, trials: Trials, svm: Trial, chosen: Trial) -> None:
        self.trials, self.svm, self.chosen = trials, svm, chosen
        self.candidates = trials.evaluation.candidates
        self._fitted: dict[str, Any] = {}

    def trial(self, name: str) -> Trial:
        """The best trial of a candidate. A union that auto skipped gets one now, like its best rival's."""
        for trial in self.svm, self.chosen:
            if trial.choice.universum == name:
                return trial
        tried = [trial for trial in self.trials.done.values() if trial.choice.universum]
        own = [trial for trial in tried if trial.choice.universum == name]
        return best(own or self.trials.run([best(tried).choice._replace(universum=name)]))

    def fitted(self, name: str) -> Any:
        """That trial's estimator, fitted to all of X when it is first asked for, and calibrated."""
        if name not in self._fitted:
            trial = self.trial(name)
            self._fitted[name], failures = self.trials.evaluation.fitted(trial.choice)
            steps_of(self._fitted[name])[-1].calibration_ = trial.score.calibration
            self.trials.failures += failures
        return self._fitted[name]

    def universum_rows(self, name: str) -> dict[str, Array]:
        """For each pool of a candidate, the numbers of the rows that its model trains on."""
        return {pool.origin.name: pool.numbers for pool in self.candidates[name].pools}
