"""A comparison in plain words: which model to use, how good it is, how sure that is, and how it was run."""

from collections import Counter
from typing import Any

import numpy as np

from usvm._compare.outcome import MODELS, Outcome, errors_by_class, metrics_of, took_pile
from usvm._compare.rejection import Rejection
from usvm._compare.result import Comparison
from usvm._compare.rivals import TITLES
from usvm._learn.labelling.checking import on_doubts
from usvm._learn.model_notes import on_missed_class
from usvm._learn.task.notes import on_pile
from usvm._runtime.errors import counted, listed

_LOSSES = {"hinge": "the hinge loss", "squared": "least squares", "logistic": "the logistic loss"}

# Facts about the result that decide what to say.


def has_own_universum(result: Comparison) -> bool:
    """Whether the user gave a Universum, as opposed to the generated rows that are tried automatically."""
    return bool(result.experiment.task.candidates)


def shows_usvm(result: Comparison) -> bool:
    """Whether the U-SVM is worth the reader's attention: it was asked for, or is recommended."""
    return has_own_universum(result) or result.unlabelled is not None or result.recommended == "usvm"


def shows_each_universum(result: Comparison) -> bool:
    """Whether to list each Universum's effect. For a lone Universum in use, that would be a second answer."""
    return len(result.universums) > 1 or kept_plain(result) or result.unlabelled is not None


def kept_plain(result: Comparison) -> bool:
    return not any(draw.usvm.params["universum"] or took_pile(draw) for draw in result.draws)


def classifying_model(result: Comparison) -> str:
    """Return which model classifies in the recommendation, which may use the Universum only to reject."""
    return "svm" if kept_plain(result) else result.recommended


def extra_data(result: Comparison) -> str:
    """Name the data that the U-SVM has in addition to the labelled rows, or return "" if there is none."""
    if result.unlabelled is None:
        return "the Universum" if result.universums else ""
    return "the pile and the Universum" if result.settings["universum_rows"] else "the pile"


def beats_guessing(result: Comparison) -> bool:
    """Whether either model's whole interval beats chance. With unequal costs, by balanced accuracy."""

    def beats(outcome: Outcome) -> bool:
        intervals = metrics_of(outcome)["intervals"]
        n_classes = len(outcome.class_errors)
        # If the test rows have other class shares than the training rows, a coin can beat the largest class.
        beats_coin = bool(intervals["balanced_accuracy"][0] > 1 / n_classes)
        if is_weighted(result):
            return beats_coin
        return bool(intervals["test_error"][1] < result.chance_error) and (beats_coin or n_classes == 1)

    return not result.chance_error or beats(result.svm) or beats(result.usvm)


def is_weighted(result: Comparison) -> bool:
    """Whether the classes have unequal costs."""
    return result.metric != "test error"


def _has_sensitivity(result: Comparison) -> bool:
    """Whether there is a target sensitivity, and the test rows include both classes."""
    found = metrics_of(result.svm)
    return bool(result.settings["sensitivity"]) and None not in (found["sensitivity"], found["specificity"])


def _classifying_metrics(result: Comparison) -> dict[str, Any]:
    return metrics_of(getattr(result, classifying_model(result)))


# The answer.


def verdict(result: Comparison) -> list[str]:
    """The headline, and then the sentences that support it."""
    parts = headline(result), *grounds(result), contrast(result), *better_rivals(result)
    return [sentence for sentence in parts if sentence]


def headline(result: Comparison) -> str:
    """Return the answer, with a caveat if it depends on columns that almost determine the label."""
    without = result.without_columns
    if without is None or without["interval"][0] <= metrics_of(result.svm)["intervals"]["test_error"][1]:
        return _answer(result)
    pronoun = "it" if len(without["names"]) == 1 else "them"
    return (
        f"{_answer(result)} But this result depends on {listed(without['names'])}: the SVM’s error rate is "
        f"{result.svm.test_error:.1%} with {pronoun} and {without['test_error']:.1%} without. Use --drop to "
        "leave out any column that would not be known at prediction time."
    )


def _answer(result: Comparison) -> str:
    """Answer the user's main question: on sensitivity, rejection, a Universum or pile, or else accuracy."""
    if not beats_guessing(result):
        start = "Neither model clearly beats" if shows_usvm(result) else "The SVM does not clearly beat"
        return f"{start} guessing."
    if not _has_sensitivity(result):
        return _choice(result)
    found = _classifying_metrics(result)
    return (
        f"The {MODELS[classifying_model(result)]} catches {found['sensitivity']:.0%} of "
        f"“{result.settings['positive']}”, at a specificity of {found['specificity']:.0%}."
    )


def grounds(result: Comparison) -> list[str]:
    """Return the sentences that give the numbers behind the headline."""
    if _has_sensitivity(result):
        choice = _choice(result) if shows_usvm(result) or result.rejection else ""
        return list(filter(None, [_catching(result), choice, _rejecting(result)]))
    return list(filter(None, [_rejecting(result), _quality(result)]))


def _choice(result: Comparison) -> str:
    extra = extra_data(result)
    if result.rejection is not None:
        return _on_rejection(result, result.rejection)
    if result.helped:
        return f"Use the U-SVM: {extra} helped."
    if not shows_usvm(result):
        return f"Use the plain SVM: its test accuracy is {1 - result.svm.test_error:.1%}."
    if result.interval[0] > 0:
        return f"Use the plain SVM: {extra} increased the error rate."
    if kept_plain(result):
        return f"Use the plain SVM: {extra} did not help."
    return f"Use the plain SVM: {extra} made no clear difference."


def _on_rejection(result: Comparison, found: Rejection) -> str:
    extra = extra_data(result)
    model = "the U-SVM" if result.recommended == "usvm" else "the plain SVM"
    if found.without_universum.let_through is None:
        untested = "Rejection could not be evaluated, since there were no strangers to test on."
        errors = f"{result.metric} from {result.svm.weighted_error:.1%} to {result.usvm.weighted_error:.1%}"
        if result.helped:
            return f"Use {extra}, which cut the {errors}. {untested}"
        if result.difference < 0 and result.recommended == "usvm":
            return f"Try {extra}, which cut the {errors}, though that may be due to chance. {untested}"
        return f"Try {model}. {untested}"
    if found.with_universum is None:
        return f"Use {model}: it rejects {1 - found.without_universum.let_through:.0%} of strangers."
    gain, is_clear = found.gain()
    if is_clear and gain < 0:
        if result.helped:
            return f"A trade-off: with {extra} the error rate is lower, but more strangers are accepted."
        return f"Use {model}: with {extra}, more strangers are accepted."
    if is_clear and result.helped:
        return f"Use {extra}: the model rejects more strangers, and has a lower error rate."
    if is_clear:
        return f"Use {extra}: the model rejects more strangers."
    if result.helped:
        return f"Use {extra}: the model has a lower error rate, but does not clearly reject more strangers."
    if result.recommended == "usvm":
        return f"Keep {extra}, though the gain in rejecting strangers is not clear."
    return f"Use {model}: there is no clear gain in rejecting strangers with {extra}."


def _catching(result: Comparison) -> str:
    found = _classifying_metrics(result)
    low, high = found["intervals"]["sensitivity"]
    least, most = found["intervals"]["specificity"]
    proviso = "" if result.rejection is None else ", before any rows are rejected"
    return (
        f"The target sensitivity was {100 * result.settings['sensitivity']:g}%. On the test rows the "
        f"sensitivity was {found['sensitivity']:.1%} ({result.level:.0%} confidence interval {low:.1%} to "
        f"{high:.1%}) and the specificity was {found['specificity']:.1%} ({least:.1%} to {most:.1%})"
        f"{proviso}."
    )


def _rejecting(result: Comparison) -> str:
    """Say what the recommended model rejects, compared with the other model."""
    if (rejection := result.rejection) is None:
        return ""
    main, other = "without_universum", "with_universum"
    if rejection.with_universum is None:
        model = "the model"
    elif result.recommended == "usvm":
        main, other = other, main
        model = f"the model with {extra_data(result)}"
    else:
        model = f"the model without {extra_data(result)}"

    def let_through(method: str) -> str:
        low, high = rejection.intervals[method]["let_through"]
        return f"{getattr(rejection, method).let_through:.1%} ({low:.1%} to {high:.1%})"

    rate = 1 - getattr(rejection, main).kept
    low, high = rejection.intervals[main]["kept"]
    aim = f"With a target reject rate of {100 * rejection.reject_rate:g}%"
    if result.experiment.reject_rate == "auto":
        aim = f"With a reject rate of {rejection.reject_rate:.0%}, chosen to give the fewest mistakes"
    text = (
        f"{aim}, {model} rejected {rate:.1%} of the rows of your classes "
        f"({result.level:.0%} confidence interval {1 - high:.1%} to {1 - low:.1%})"
    )
    if not rejection.n_outside:
        return f"{text}. No strangers could be held out for testing."
    text += f", and accepted {let_through(main)} of strangers (rows of no class)."
    if rejection.with_universum is None:
        return text
    contrary = "with" if other == "with_universum" else "without"
    return (
        f"{text} The model {contrary} {extra_data(result)} rejected {1 - getattr(rejection, other).kept:.1%} "
        f"of the rows of your classes, and accepted {let_through(other)} of strangers. The recommendation "
        "compares the two models at equal reject rates."
    )


def _quality(result: Comparison) -> str:
    """Say how accurate the recommended model is, compared with guessing."""
    model = classifying_model(result)
    outcome = getattr(result, model)
    metrics = metrics_of(outcome)
    intervals = metrics["intervals"]

    def share(value: float, name: str) -> str:
        low, high = intervals[name]
        return f"{value:.2%} ({result.level:.0%} confidence interval {low:.1%} to {high:.1%})"

    text = (
        f"The {MODELS[model]}’s test error was {share(outcome.test_error, 'test_error')}, "
        f"compared with {result.chance_error:.1%} for always predicting “{result.settings['largest_class']}”."
    )
    if result.rejection is not None:
        text = f"With rejection turned off, t{text[1:]}"
    if is_weighted(result):
        balanced = share(metrics["balanced_accuracy"], "balanced_accuracy")
        chance = 1 / len(outcome.class_errors)
        text += f" Its balanced accuracy was {balanced}, compared with {chance:.1%} for guessing."
    elif not beats_guessing(result) and metrics["roc_auc"] is not None and intervals["roc_auc"][0] > 0.5:
        text += f" It does rank the rows better than chance (AUC {metrics['roc_auc']:.2f})."
    return text


def contrast(result: Comparison) -> str:
    """State the Universum's effect and, if it is unclear, how large a gain the test could have missed."""
    if not extra_data(result):
        return "No Universum was tried."
    low, high = result.interval
    if not shows_usvm(result):
        low = min(low, *(effect["interval"][0] for effect in result.universums.values()))
        missed = f", though {_missed(result, low)}" if low < 0 else "."
        return f"A U-SVM, which also learns from generated rows of no class, was not clearly better{missed}"
    if kept_plain(result):
        text = f"The search chose the plain SVM{_every_time(result)}."
        return f"{text} {_on_unchosen(result)}" if result.universums else text
    plain, chosen = f"{result.svm.weighted_error:.2%}", f"{result.usvm.weighted_error:.2%}"
    errors = (
        f"The plain SVM’s test error was {plain}"
        if classifying_model(result) == "usvm"
        else f"The U-SVM’s test error was {chosen}"
    )
    if is_weighted(result):
        errors = f"The {result.metric} was {plain} for the SVM and {chosen} for the U-SVM"
    text = (
        f"{errors}. Adding {extra_data(result)} changed the error by {points(result.difference)} percentage "
        f"points ({result.level:.0%} confidence interval {points(low)} to {points(high)})."
    )
    if low < 0 <= high:
        text += f" The difference is not statistically significant, but {_missed(result, low)}"
    return text


def _on_unchosen(result: Comparison) -> str:
    """Say how the candidates' own models did. With none chosen, `difference` is zero by construction."""
    helped = [name for name, effect in result.universums.items() if effect["helped"]]
    if helped:
        return (
            f"However, a U-SVM with “{helped[0]}” did better on the test rows. Confirm this on new data "
            "before relying on it."
        )
    low = min((effect["interval"][0] for effect in result.universums.values()), default=result.interval[0])
    if low >= 0:
        return "Every Universum increased the error on the test rows."
    return f"No Universum was clearly better on the test rows either, but {_missed(result, low)}"


def _missed(result: Comparison, low: float) -> str:
    """Say how large a gain could have been missed. No gain can exceed the SVM's whole error rate."""
    gain = min(-low, metrics_of(result.svm)["intervals"]["weighted_error"][1])
    return f"a gain of up to {100 * gain:.2f} percentage points could have been missed."


def better_rivals(result: Comparison) -> list[str]:
    """Say where a baseline was clearly better than the recommended model."""
    return list(filter(None, [_better_classifier(result), _better_rejector(result)]))


def _better_rejector(result: Comparison) -> str:
    if result.rejection is None:
        return ""
    recommended = "with_universum" if result.recommended == "usvm" else "without_universum"
    gain, is_clear = result.rejection.gain("other_class", over=recommended)
    if not (is_clear and gain > 0):
        return ""
    return (
        "A baseline that treats the Universum as an “Other” class rejected more of these strangers: at equal "
        f"reject rates, the share accepted was {100 * gain:.1f} percentage points lower."
    )


def _better_classifier(result: Comparison) -> str:
    better = {name: rival for name, rival in (result.rivals or {}).items() if rival["interval"][1] < 0}
    if not better:
        return ""
    name, rival = min(better.items(), key=lambda item: item[1]["difference"])
    low, high = rival["interval"]
    job = "" if result.rejection is None else " at classification"
    return (
        f"But {TITLES.get(name, f'“{name}”')} did clearly better than the {MODELS[classifying_model(result)]}"
        f"{job}: its {result.metric} was lower by "
        f"{-100 * rival['difference']:.2f} percentage points ({result.level:.0%} confidence interval "
        f"{-100 * high:.2f} to {-100 * low:.2f})."
    )


def hints(result: Comparison) -> list[str]:
    """Return suggestions about a class that is often missed, and about labels that look wrong."""
    missed = ""
    if not (result.settings["sensitivity"] or (is_weighted(result) and result.settings["positive"] is None)):
        labelled = result.experiment.task.labelled
        sizes = dict(zip(map(str, labelled.classes), np.bincount(labelled.codes).tolist(), strict=True))
        missed = on_missed_class(sizes, errors_by_class(_classifying_metrics(result)))
    return list(filter(None, [missed, on_doubts(_doubtful(result))]))


def _doubtful(result: Comparison) -> list[str]:
    """Return the locations of labels that look wrong. In cross-validation, most stored draws must agree."""
    times = Counter(place for measurement in result.evidence for place in measurement.doubtful)
    least = len(result.evidence) // 2 + 1 if result.experiment.is_cross_validated else 1
    return [place for place, count in times.most_common() if count >= least]


# The other parts of the summary and the page.


def rejection_caution(rejection: Rejection) -> str:
    """Return the caveats on the rejection results."""
    low, high = rejection.interval
    stray = (
        f"A single trained model may reject {low:.1%} to {high:.1%} of the rows of your classes "
        "(95% confidence interval)."
    )
    if any(draw.is_guessed for draw in rejection.draws):
        stray = (
            "The unlabelled rows look different from the labelled rows, so the reject rate on new data may "
            "differ from the one measured here. To estimate it, give validation rows from the new data."
        )
    if rejection.other_class:
        stray = (
            "The “Other” class baseline is a least-squares SVM that treats the Universum as an extra "
            f"class. {stray}"
        )
    if not rejection.n_outside:
        return (
            f"{stray} To measure how many strangers are accepted, add some to the test file, with a label "
            "that is not one of the classes."
        )
    if rejection.n_seen == rejection.n_outside:
        return (
            f"{stray} The test strangers come from the Universum or share its labels. Strangers of new "
            "kinds will be accepted more often."
        )
    return stray


def fitted(result: Comparison) -> str:
    """Say which loss each model was fitted with."""

    def with_losses(counts: Counter[str]) -> str:
        if len(counts) == 1:
            return _LOSSES[next(iter(counts))]
        return " and ".join(f"{_LOSSES[loss]} in {counted(n, 'split')}" for loss, n in counts.most_common())

    first, *others = map(with_losses, _losses(result))
    if others == [first]:
        return f"The SVM and the U-SVM were fitted with {first}."
    return f"The SVM was fitted with {first}." + "".join(
        f" The U-SVM was fitted with {own}." for own in others
    )


def relation_to_paper(result: Comparison) -> str:
    """Say whether the losses are those of Weston et al. and, if not, how to ask for theirs."""
    paper = "Weston et al. (2006)"
    if any(set(counts) != {"hinge"} for counts in _losses(result)):
        return (
            f"{paper} use the hinge loss instead. To fit their model, give --loss hinge "
            "(in Python, loss='hinge')."
        )
    usvms = [draw.usvm.params for draw in result.draws if draw.usvm.params["universum"]]
    if any(params.get("universum_loss") == "squared" for params in usvms):
        return f"The Universum’s loss was squared, whereas {paper} use the epsilon-insensitive loss."
    return f"This is the loss that {paper} use."


def _losses(result: Comparison) -> list[Counter[str]]:
    """For each model that is shown, the number of splits that used each loss."""
    models = list(MODELS) if shows_usvm(result) and not kept_plain(result) else ["svm"]
    return [Counter(getattr(draw, model).params["loss"] for draw in result.draws) for model in models]


def pile(result: Comparison) -> str:
    """Say what was found in the pile, and how the pile changed the error."""
    effect, rows = result.unlabelled, result.experiment.task.pile
    assert effect is not None
    assert rows is not None
    text = on_pile(rows, effect["share"])
    if not effect["n_chosen"]:
        return f"{text} The pile did not improve held-out accuracy, so it was not used to classify."
    if effect["difference"] != result.difference:  # otherwise `contrast` has already given this difference
        low, high = map(points, effect["interval"])
        text += (
            f" Compared with the same search without the pile, the {result.metric} changed by "
            f"{points(effect['difference'])} percentage points ({result.level:.0%} confidence interval "
            f"{low} to {high})."
        )
    if declined := len(result.draws) - effect["n_chosen"]:
        text += (
            f" In {declined} of the {len(result.draws)} splits the pile was not used to classify, since it "
            "did not improve held-out accuracy."
        )
    return text


def design(result: Comparison) -> str:
    """Say which rows were used for training, tuning and testing."""
    settings = result.settings
    trained = f"{settings['n_train']:,} rows"
    tuned = f"on {settings['n_val']:,} validation rows" if settings["n_val"] else "by cross-validation"
    if settings["test"] == "given":
        tested = f"the {settings['n_test']:,} rows of the test set"
    elif settings["test"] == "drawn":
        tested = f"the remaining {settings['n_test']:,} rows"
    elif result.experiment.task.labelled.is_testable.all():
        tested = f"the rest of the {settings['n_rows']:,} rows"
    else:
        tested = "the rest, except for the rows of labelling sheets that were not drawn at random"
    subject, rule = ("both models were", " in the same way") if shows_usvm(result) else ("the SVM was", "")
    if len(result.draws) > 1:
        subject = f"in each of {len(result.draws)} train/test splits, {subject}"
        if settings["grouped"] or result.experiment.is_cross_validated:
            trained = f"about {trained}"
    text = f"{subject} trained on {trained}, tuned{rule} {tuned}, and tested on {tested}."
    return text[0].upper() + text[1:]


def how_to_train(result: Comparison) -> str:
    """Return the sentence that introduces the command or code for training the recommended model."""
    model = MODELS[result.recommended] if result.rejection is None else "model"
    return f"To tune and train the {model} on all {result.settings['n_rows']:,} labelled rows:"


def points(difference: float) -> str:
    """Format a difference of fractions as signed percentage points."""
    if abs(difference) < 5e-6:
        return "0.00"
    decimals = 2 if round(difference, 4) else 3  # the sign of an interval's end decides the verdict
    return f"{100 * difference:+.{decimals}f}".replace("-", "−")


def _every_time(result: Comparison) -> str:
    return " in every split" if len(result.draws) > 1 else ""
