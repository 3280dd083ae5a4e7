"""Whether each published claim holds, in a sentence made from the measured errors."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from operator import attrgetter

import numpy as np

from reproductions.cells import Errors
from reproductions.tables import Estimate, Line, Measured, gain

_by_universum = attrgetter("universum")


def _verdict(claim: str, checks: Iterable[bool], evidence: str) -> str:
    checks = list(checks)
    word = "holds" if all(checks) else "holds in part" if any(checks) else "does not hold"
    return f"The claim that {claim} **{word}**: {evidence}."


def _gains(measured: Measured, by: Callable[[Line], str] = _by_universum) -> dict[str, Estimate]:
    groups: dict[str, list[Errors]] = defaultdict(list)
    for line, errors in measured:
        groups[by(line)].append(errors)
    return {name: gain(*errors) for name, errors in groups.items()}


def _listed(gains: dict[str, Estimate]) -> str:
    return "the mean gain is " + ", ".join(f"{value} ({name})" for name, value in gains.items())


def matches(published: float, errors: list[float]) -> bool:
    """Within two standard errors of the difference of two such means."""
    ours = Estimate.of(errors)
    return bool(abs(ours.mean - published) <= 2 * np.sqrt(2) * (ours.error or 0))


def reaches(published: float, errors: list[float]) -> bool:
    return bool(np.mean(errors) < published) or matches(published, errors)


def _agreement(measured: Measured) -> str:
    reached = sum(reaches(line.published, errors.usvm) for line, errors in measured)
    return f"{reached} of {len(measured)} published U-SVM errors are reached"


def _all_help(claim: str, gains: dict[str, Estimate], *evidence: str) -> str:
    checks = (value.positive for value in gains.values())
    return _verdict(claim, checks, ", and ".join([_listed(gains), *evidence]))


def each_helps(measured: Measured) -> str:
    return _all_help("each Universum helps", _gains(measured), _agreement(measured))


def each_helps_on_other_data(measured: Measured) -> str:
    return _all_help("each Universum helps, here on other data,", _gains(measured))


def helps_at_each_cost(measured: Measured) -> str:
    gains = _gains(measured, lambda line: f"r = {line.setting}")
    return _all_help("the Universum helps at unequal costs", gains, _agreement(measured))


def no_gain(measured: Measured) -> str:
    gains = _gains(measured)
    checks = (not value.positive for value in gains.values())
    return _verdict("this Universum does not help", checks, f"{_listed(gains)}, and {_agreement(measured)}")


def all_but_noise_help(measured: Measured) -> str:
    gains = _gains(measured)
    checks = (value.positive != (name == "noise") for name, value in gains.items())
    return _verdict(
        "every Universum but noise helps", checks, f"{_listed(gains)}, and {_agreement(measured)}"
    )


def more_rows_help(measured: Measured) -> str:
    (least, few), (most, many) = measured[0], measured[-1]
    further = Estimate.of(np.subtract(few.usvm, many.usvm))
    evidence = (
        f"the gain is {gain(many)} with {most.setting} rows, which is {further} more than with "
        f"{least.setting}, and {_agreement(measured)}"
    )
    return _verdict(
        "averages help, and more of them help more", [gain(many).positive, further.positive], evidence
    )


def three_and_six_lead(measured: Measured) -> str:
    gains = _gains([(line, errors) for line, errors in measured if line.cell.draws > 1])
    ranked = dict(sorted(gains.items(), key=lambda item: -item[1].mean))
    checks = (digit in list(ranked)[:2] for digit in ("digit 3", "digit 6"))
    return _verdict("the digits 3 and 6 help most", checks, f"over the drawn subsets {_listed(ranked)}")


def gain_fades(measured: Measured) -> str:
    real = [(line, gain(errors)) for line, errors in measured if line.universum == "M14"]
    (least, early), (most, late) = real[0], real[-1]
    evidence = (
        f"its gain is {early} at {least.setting} rows and {late} at {most.setting}; over all sizes "
        + _listed(_gains(measured))
    )
    checks = [early.positive, late.mean < early.mean / 2]
    return _verdict("M14 helps small samples, and less as they grow,", checks, evidence)


def by_reading(measured: Measured, by: Callable[[Line], str] = _by_universum) -> str:
    """A reading of the paper must help, and give errors neither far above nor far below the published."""
    sentences = []
    for name, value in _gains(measured, by).items():
        matched = [matches(line.published, errors.usvm) for line, errors in measured if by(line) == name]
        evidence = f"the mean gain is {value}, and {sum(matched)} of {len(matched)} are matched"
        checks = [value.positive and one for one in matched]
        sentences.append("- " + _verdict(f"{name} give the published errors", checks, evidence))
    return "\n".join(sentences)


def intercept_explains(measured: Measured) -> str:
    reached = [reaches(line.published, errors.svm) for line, errors in measured]
    evidence = (
        f"the plain SVM reaches {sum(reached)} of {len(reached)} published U-SVM errors, and beyond it "
        + _listed(_gains(measured))
    )
    return _verdict("dropping the intercept is enough for the published gain", reached, evidence)


def by_problem(measured: Measured) -> str:
    return by_reading(measured, lambda line: f"{line.universum} on {str(line.setting).partition(',')[0]}")


def averages_are_narrower(spreads: dict[str, float]) -> str:
    averages, digits = spreads["averages"], spreads["other digits"]
    evidence = f"their decision values have standard deviations of {averages:.2f} and {digits:.2f}"
    return _verdict("averages lie closer to the boundary than other digits", [averages < digits], evidence)
