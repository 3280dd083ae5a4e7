"""Which of one draw's test rows and strangers pass each way to reject."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usvm._estimators.classifier import chained
from usvm._evaluation.encoding import Encoding
from usvm._experiment.strangers import Strangers
from usvm._model.model import Model
from usvm._open_set.fitting import Formula
from usvm._open_set.new_rows import fit_rejector
from usvm._open_set.thinning import thinned
from usvm._task.task import Task
from usvm._types import Array

# A least-squares SVM whose last class is the Universum. The score is the best known class's output.
_OTHER_CLASS = Formula(width=2.0, base=0.0, spans=False)
_RATES = np.linspace(0, 1, 201)  # that are asked for along a curve


class Judged(NamedTuple):
    """By one way to reject. `labels` and `scores` run over the test rows and then the strangers."""

    labels: Array  # the class that each would get
    scores: Array
    thresholds: Array  # for the asked rate, and then along a curve

    @property
    def passes(self) -> Array:
        return np.asarray(self.scores >= self.thresholds[0])


class Passes(NamedTuple):
    truth: Array  # of the test rows
    strangers: Strangers
    ways: dict[str, Judged]
    interval: tuple[float, float]  # of the real rate

    def of_model(self, model: str) -> Judged:
        """For "svm" or "usvm"."""
        plain = self.ways["without_universum"]
        return plain if model == "svm" else self.ways.get("with_universum", plain)


def judge(task: Task, strangers: Strangers, svm: Model, usvm: Model, rate: float, seed: int) -> Passes:
    """Reject as an `OpenSetClassifier` around each model would, and with the Universum as one more class."""
    assert task.test is not None
    tested, task = [task.test, *strangers.sets], thinned(task, seed)
    ways = {"without_universum": (Task(task.labelled), Formula(), svm)}
    if task.pools:
        ways["other_class"] = replace(task, pile=None), _OTHER_CLASS, svm
    if task.pools or task.pile:
        ways["with_universum"] = task, Formula(), usvm
    judged = {}
    for way, (given, formula, model) in ways.items():
        encoding = Encoding(chained(model.transformers), task.labelled)
        rejector, expected, _ = fit_rejector(given, encoding, formula)
        parts, naming = [encoding(rows).X for rows in tested], model._replace(transformers=())
        judged[way] = Judged(
            np.concatenate([naming.answer(X).labels for X in parts]),
            np.concatenate([rejector.scores(X) for X in parts]),
            expected.threshold(np.append(rate, _RATES)),
        )
    return Passes(tested[0].y, strangers, judged, expected.interval(rate))
