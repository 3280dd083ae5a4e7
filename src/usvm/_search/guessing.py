"""Whether a model does better than always answering the largest class."""

from typing import Any

import numpy as np

from usvm._errors import warn
from usvm._estimators.inputs import costs_of
from usvm._examples import Examples
from usvm._files.errors import quoted
from usvm._search.sensitivity import sensitivity_warning
from usvm._search.trials import Trials


def warn_if_unreliable(trials: Trials) -> None:
    """Of a search's chosen model, by its held-out rows."""
    if of_threshold := sensitivity_warning(trials.final_score(trials.chosen)):
        warn(of_threshold)
    if not trials.scorer.aim.is_few_errors:
        return
    task, error = trials.evaluation.task, trials.chosen.score.reported_error
    rows = task.validation or task.labelled
    if warning := no_better_than_guessing(rows, error, trials.scorer.class_weight, is_held_out=True):
        warn(UserWarning(warning))


def no_better_than_guessing(rows: Examples, error: float, class_weight: Any, is_held_out: bool) -> str | None:
    """The warning, if one is due. `error` is on these rows, and weighted by `class_weight`."""
    totals = np.bincount(rows.codes, costs_of(rows.y, rows.weights, class_weight))
    chance = 1 - totals.max() / totals.sum()
    noise = 2 * np.sqrt(chance * (1 - chance) / len(rows)) if is_held_out else 0
    if not error > 0 or error < chance - noise - 1e-12 or not chance:
        return None
    largest = quoted(rows.classes[totals.argmax()])
    return (
        f"The model is no better than always answering the largest class, {largest}"
        f"{', as far as these rows can tell' if error < chance else ''}: "
        f"it errs on {error:.1%} of the rows, and that on {chance:.1%}."
    )
