"""The last step of every search: whether to learn from the pile, as in docs/methods/pile.md."""

from usvm._learn.search.grids import Grids
from usvm._learn.search.trials import SOME, Trial, Trials, beats, best, rounded
from usvm._learn.task.examples import NAME

_C, _OF_A_PILE_ROW = 10, 1  # the costs of a labelled row and a pile row, as multiples of the scale of C


def tune_pile(trials: Trials, grids: Grids, leader: Trial) -> Trial:
    """Return the best trial with the pile, unless `leader`, the best trial without the pile, beats it.

    A few labels cannot tune a kernel for so many rows, so the pile is tried at the search's starting point.
    """
    prepared, found = trials.evaluation.prepared, leader.choice
    encoding = prepared.encoding(found.scaling, on_pile=True)
    loss = grids.loss or ("hinge" if found.loss == "hinge" else "squared")
    start = found._replace(loss=loss, kernel=found.kernel if loss == "hinge" else grids.kernel, stacked=False)
    if not trials.evaluation.candidates[found.universum].pools:  # pile strangers replace generated rows
        start = start._replace(universum="", ratio=0.0, epsilon=0.0)
    scale, gamma = grids.scales(start.kernel, encoding)
    C = rounded(_C * scale)
    if "ratio" not in grids.given:
        start = start._replace(ratio=min(start.ratio * start.C / C, 1.0))
    prepared.sorter(encoding)  # build the graph before any worker needs it
    with_pile = best(
        trials.run(
            choice._replace(pile=rounded(min(_OF_A_PILE_ROW * scale / choice.C, 1)))
            for choice in grids.spread(start, C=(C,), gamma=(gamma,))
        )
    )
    labelled = prepared.labelled
    # No held-out row can show what the pile does for a class that has only its name.
    if not trials.rows.is_learnt.any() or len(set(labelled.codes[labelled.picked != NAME])) < len(
        labelled.classes
    ):
        return with_pile
    # The logistic loss optimises the log loss and would always win on it, so compare error rates instead.
    return leader if beats(leader, with_pile, SOME, in_error=found.loss != loss) else with_pile
