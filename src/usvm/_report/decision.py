"""The decision in plain words: which model to use, how good it is, and how sure that is."""

from usvm._experiment.findings import Findings, rejection_gain
from usvm._experiment.outcome import Outcome, pooled
from usvm._experiment.predictions import MODELS
from usvm._report import rejection


def sentences(result: Findings) -> list[str]:
    """The headline, and then its grounds."""
    parts = headline(result), rejecting(result), quality(result), contrast(result)
    return [sentence for sentence in parts if sentence]


def headline(result: Findings) -> str:
    if not beats_guessing(result):
        subject = "Neither model clearly beats" if result.universums else "The SVM does not clearly beat"
        return f"{subject} guessing."
    if result.helped:
        return "Use the U-SVM: the Universum helped."
    gain, is_clear = rejection_gain(result)
    if is_clear:
        return "Use the Universum: it turns away more strangers."
    if gain > 0:
        return "Keep the Universum, though it made no clear difference."
    if not result.universums:
        return "Use the plain SVM: it beats guessing."
    if result.interval[0] > 0:
        return "Use the plain SVM: the Universum hurt."
    if kept_plain(result):
        return "Use the plain SVM: the Universum did not help."
    return "Use the plain SVM: the Universum made no clear difference."


def beats_guessing(result: Findings) -> bool:
    """Whether either model's whole interval does. With unequal costs it is that of the balanced accuracy."""

    def beats(outcome: Outcome) -> bool:
        intervals = pooled(outcome)["intervals"]
        if _is_weighted(result):
            return bool(intervals["balanced_accuracy"][0] > 1 / len(outcome.class_errors))
        return bool(intervals["test_error"][1] < result.chance_error)

    return not result.chance_error or beats(result.svm) or beats(result.usvm)


def rejecting(result: Findings) -> str:
    return (
        "" if result.rejection is None else rejection.summary(result.rejection, result.recommended == "usvm")
    )


def quality(result: Findings) -> str:
    """How good the recommended model is, beside chance."""
    outcome = getattr(result, naming(result))
    metrics, intervals = pooled(outcome), pooled(outcome)["intervals"]

    def share(value: float, name: str) -> str:
        low, high = intervals[name]
        return f"{value:.2%} ({result.level:.0%} interval {low:.1%} to {high:.1%})"

    text = (
        f"The {MODELS[naming(result)]}’s test error was {share(outcome.test_error, 'test_error')}, "
        f"against {result.chance_error:.1%} for always answering “{result.settings['largest_class']}”."
    )
    if result.rejection is not None:
        text = f"In naming the classes, t{text[1:]}"
    if _is_weighted(result):
        balanced = share(metrics["balanced_accuracy"], "balanced_accuracy")
        text += f" Its balanced accuracy was {balanced}, against {1 / len(outcome.class_errors):.1%}."
    elif not beats_guessing(result) and metrics["roc_auc"] is not None and intervals["roc_auc"][0] > 0.5:
        text += (
            f" It does rank the rows better than chance (AUC {metrics['roc_auc']:.2f}): if the rarer classes "
            "matter, try balanced class weights."
        )
    return text


def contrast(result: Findings) -> str:
    """What the Universum did and, if nothing clear, how large a gain the test could have missed."""
    if not result.universums:
        return "No Universum was tried."
    low, high = result.interval
    if kept_plain(result):
        times = " every time" if len(result.draws) > 1 else ""
        return f"The search kept the plain SVM{times}. {_untaken(result)}"
    plain, chosen = f"{result.svm.weighted_error:.2%}", f"{result.usvm.weighted_error:.2%}"
    errors = f"The plain SVM’s was {plain}" if naming(result) == "usvm" else f"The U-SVM’s was {chosen}"
    if _is_weighted(result):
        errors = f"The {result.metric} was {plain} for the SVM and {chosen} for the U-SVM"
    text = (
        f"{errors}: the Universum changed it by {points(result.difference)} points "
        f"({result.level:.0%} interval {points(low)} to {points(high)})."
    )
    if low < 0 <= high:
        text += f" The data cannot tell the two apart: {_missed(result, low)}"
    return text


def kept_plain(result: Findings) -> bool:
    return all(draw.usvm.params["universum"] is None for draw in result.draws)


def shows_each(result: Findings) -> bool:
    """Whether each Universum's own effect is given. That of the only one would be a second answer."""
    return len(result.universums) > 1 or kept_plain(result)


def naming(result: Findings) -> str:
    """The recommended model as it names the classes: a Universum may serve rejection alone."""
    return "svm" if kept_plain(result) else result.recommended


def points(difference: float) -> str:
    """A difference of fractions, in percentage points, with its sign."""
    if abs(difference) < 5e-6:
        return "0.00"
    decimals = 2 if round(difference, 4) else 3  # the side of zero that an interval ends on decides
    return f"{100 * difference:+.{decimals}f}".replace("-", "−")


def _untaken(result: Findings) -> str:
    """The difference is zero by construction, so the candidates' own models show what might be gained."""
    helped = [name for name, effect in result.universums.items() if effect["helped"]]
    if helped:
        return f"Yet on its own “{helped[0]}” did better on the test rows, which new rows should confirm."
    low = min((effect["interval"][0] for effect in result.universums.values()), default=result.interval[0])
    if low >= 0:
        return "Every Universum did worse on the test rows."
    return f"No Universum was clearly better on the test rows either, but {_missed(result, low)}"


def _missed(result: Findings, low: float) -> str:
    """No gain can be larger than the SVM's whole error."""
    gain = min(-low, pooled(result.svm)["intervals"]["weighted_error"][1])
    return f"a gain of up to {100 * gain:.2f} points could have been missed."


def _is_weighted(result: Findings) -> bool:
    return result.metric != "test error"
