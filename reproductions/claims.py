"""Whether each published claim holds. Each function gives its verdict and the evidence, as Markdown."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter

import numpy as np

from reproductions import markdown
from reproductions.cells import Errors
from reproductions.tables import Estimate, Line, Measured, gain

_by_universum = attrgetter("universum")


def matches(published: float, errors: list[float]) -> bool:
    """Within two standard errors of the difference of two such means."""
    ours = Estimate.of(errors)
    return bool(abs(ours.mean - published) <= 2 * np.sqrt(2) * (ours.error or 0))


def reaches(published: float, errors: list[float]) -> bool:
    return bool(np.mean(errors) < published) or matches(published, errors)


def _word(checks: Iterable[bool]) -> str:
    checks = list(checks)
    return "confirmed" if all(checks) else "partly confirmed" if any(checks) else "not confirmed"


def _verdict(claim: str, checks: Iterable[bool]) -> str:
    return f"**{_word(checks).capitalize()}:** {claim}."


def _gains(measured: Measured, by: Callable[[Line], str] = _by_universum) -> dict[str, Estimate]:
    groups: dict[str, list[Errors]] = defaultdict(list)
    for line, errors in measured:
        groups[by(line)].append(errors)
    return {name: gain(*errors) for name, errors in groups.items()}


def _mean_gains(gains: dict[str, Estimate]) -> str:
    rows = [[name, str(value)] for name, value in gains.items()]
    return markdown.table([["Universum", "mean gain over the sizes"], *rows])


def _agreement(measured: Measured) -> str:
    reached = sum(reaches(line.published, errors.usvm) for line, errors in measured)
    return f"Published U-SVM errors reached: {reached} of {len(measured)}."


def each_helps(measured: Measured) -> Iterator[str]:
    yield _verdict("each Universum helps", (gain(errors).positive for _, errors in measured))
    yield _agreement(measured)


def each_helps_on_other_data(measured: Measured) -> Iterator[str]:
    gains = _gains(measured)
    yield _verdict("each Universum helps", (value.positive for value in gains.values()))
    yield _mean_gains(gains)


def helps_at_each_cost(measured: Measured) -> Iterator[str]:
    yield _verdict("the Universum helps at unequal costs", (gain(errors).positive for _, errors in measured))
    yield _agreement(measured)


def no_gain(measured: Measured) -> Iterator[str]:
    yield _verdict("this Universum does not help", (not gain(errors).positive for _, errors in measured))
    yield _agreement(measured)


def all_but_noise_help(measured: Measured) -> Iterator[str]:
    gains = _gains(measured)
    checks = (value.positive != (name == "noise") for name, value in gains.items())
    yield _verdict("every Universum but noise helps", checks)
    yield _agreement(measured)
    yield _mean_gains(gains)


def more_rows_help(measured: Measured) -> Iterator[str]:
    (least, few), (most, many) = measured[0], measured[-1]
    further = Estimate.of(np.subtract(few.usvm, many.usvm))
    yield _verdict("averages help, and more of them help more", [gain(many).positive, further.positive])
    yield f"Going from {least.setting} averages to {most.setting} gains {further}. {_agreement(measured)}"


def three_and_six_lead(measured: Measured) -> Iterator[str]:
    gains = _gains([(line, errors) for line, errors in measured if line.cell.draws > 1])
    ranked = dict(sorted(gains.items(), key=lambda item: -item[1].mean))
    checks = (digit in list(ranked)[:2] for digit in ("digit 3", "digit 6"))
    yield _verdict("the digits 3 and 6 help most", checks)
    yield 'The means leave out "all", which is run only once.'
    yield _mean_gains(ranked)


def gain_fades(measured: Measured) -> Iterator[str]:
    early, *_, late = (gain(errors) for line, errors in measured if line.universum == "M14")
    checks = [early.positive, late.mean < early.mean / 2]
    yield _verdict("M14 helps small samples, and less as they grow", checks)
    yield _mean_gains(_gains(measured))


def by_reading(measured: Measured, by: Callable[[Line], str] = _by_universum) -> Iterator[str]:
    """A reading of the paper must help, and give errors neither far above nor far below the published."""
    rows = [["reading", "mean gain", "published errors matched", "the paper's result is"]]
    for name, value in _gains(measured, by).items():
        matched = [matches(line.published, errors.usvm) for line, errors in measured if by(line) == name]
        word = _word(value.positive and one for one in matched)
        rows.append([name, str(value), f"{sum(matched)} of {len(matched)}", f"**{word}**"])
    yield markdown.table(rows)


def by_problem(measured: Measured) -> Iterator[str]:
    return by_reading(measured, lambda line: f"{line.universum} on {str(line.setting).partition(',')[0]}")


def intercept_explains(measured: Measured) -> Iterator[str]:
    reached = [reaches(line.published, errors.svm) for line, errors in measured]
    yield _verdict("dropping the intercept is enough for the published gain", reached)
    yield f"Published U-SVM errors that the plain SVM reaches: {sum(reached)} of {len(reached)}."


def averages_are_narrower(spreads: dict[str, float]) -> Iterator[str]:
    averages, digits = spreads["averages"], spreads["other digits"]
    yield _verdict("averages lie closer to the boundary than other digits", [averages < digits])
    yield f"Their decision values have standard deviations of {averages:.2f} and {digits:.2f}."
