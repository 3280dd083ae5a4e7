"""What a search chose, in sentences."""

from usvm._search.sensitivity import on_sensitivity
from usvm._search.trials import Trials
from usvm._task.notes import on_pile
from usvm._task.task import Task


def describe(trials: Trials, given: Task, pile_share: float | None) -> str:
    chosen, evaluation, scorer = trials.chosen, trials.evaluation, trials.scorer
    choice = chosen.choice
    unused = {"universum", "epsilon"} if choice.universum_loss == "squared" else {"universum"}
    unused |= set() if choice.ratio else {"universum_loss"}
    values = ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in evaluation.params(choice).items()
        if name not in unused
    )
    if not scorer.is_learnt.any():
        unused_pile = ", and the pile was not used" * (given.pile is not None)
        return f"Nothing was tuned ({values}){unused_pile}: no class has a row to spare for holding out."
    if choice.pile:
        beside = f" and the Universum {choice.universum!r}" if choice.ratio else ""
        sentences = [f"Learnt from the pile{beside} ({values})."]
    elif choice.ratio:
        sentences = [f"Chose the Universum {choice.universum!r} ({values})."]
        if scorer.smooth and scorer.scoring is None and chosen.score.mean <= trials.winners[""].score.mean:
            sentences.append("With so few rows it is kept unless the plain SVM is clearly better.")
    elif len(evaluation.candidates):
        sentences = [f"Kept the plain SVM ({values}): no Universum did better on the held-out rows."]
    else:
        sentences = [f"Kept the plain SVM ({values}): there was no Universum."]
    for pool in evaluation.candidates[choice.universum].pools:
        if len(pool) < (size := len(given.candidates.pools[pool.origin.name])):
            sentences.append(f"It took {len(pool):,} of the {size:,} rows of {pool.origin.name!r}.")
    if given.suspects is None:  # or else the caller has told of them
        sentences += evaluation.task.suspicions
    if given.pile is not None:
        sentences.append(on_pile(given.pile, pile_share))
        if pile_share is not None and not choice.pile:
            sentences.append(
                "It was declined for naming the classes: the held-out rows showed no gain from it."
            )
    if scorer.sensitivity is not None:
        sentences.append(on_sensitivity(trials.final_score(chosen)))
    elif chosen.score.shift is not None:
        sentences.append("It moved the threshold between the classes to suit the score.")
    if len(evaluation.preprocessors) > 1 and choice.kernel != "adaptive":
        scaled = evaluation.preprocessors[choice.preprocessor].scale
        sentences.append(
            "It standardised the features." if scaled else "It left the features in their own units."
        )
    searched, labelled = len(evaluation.searched), len(evaluation.task.labelled)
    if searched < labelled:
        sentences.append(f"It searched on {searched:,} of the {labelled:,} rows, and trained on all.")
    return " ".join(sentences)
