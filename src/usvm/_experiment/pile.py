"""What a comparison keeps of the pile."""

from typing import NamedTuple, Self, TypedDict

from usvm._examples import Examples
from usvm._search.trials import Trials
from usvm._types import Array


class PileEffect(TypedDict):
    """The chosen model against that of the same search without the pile, on the same test rows."""

    share: float
    difference: float
    interval: list[float]
    helped: bool
    n_rows: int
    n_chosen: int  # the draws in which the search did not decline it


class Sides(NamedTuple):
    """How one draw's pile was sorted."""

    rows: Examples
    is_known: Array
    labels: Array  # the likeliest class of each row

    @classmethod
    def of(cls, trials: Trials) -> Self:
        rows = trials.evaluation.task.pile
        assert rows is not None
        encoding = trials.evaluation.whole(trials.chosen.choice.preprocessor, piled=True)
        pile = encoding.sorter.sort(encoding.labelled)
        return cls(
            rows, encoding.sorter.look_known(), encoding.labelled.classes[pile.probabilities.argmax(axis=1)]
        )
