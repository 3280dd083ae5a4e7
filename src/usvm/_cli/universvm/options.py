"""The flags, their defaults and their valid values."""

# ruff: noqa: RUF009 (`_flag` returns a `dataclasses.field`)

import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any
from warnings import warn

from usvm._runtime.errors import InputError, quoted

KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")  # in the order of -t

FlagRule = tuple[str, Callable[[float], bool], type]
_NUMBER: FlagRule = "a number", lambda value: True, float
_POSITIVE: FlagRule = "a number above 0", lambda value: value > 0, float
_NOT_NEGATIVE: FlagRule = "a number of at least 0", lambda value: value >= 0, float
_BELOW_ONE: FlagRule = "a number below 1", lambda value: value < 1, float
_GAMMA: FlagRule = "a number of at least 0, or -1", lambda value: value >= 0 or value == -1, float
_SWITCH: FlagRule = "a whole number", lambda value: value % 1 == 0, bool


def _whole(least: int, most: float = math.inf) -> FlagRule:
    span = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
    return f"a whole number {span}", lambda value: least <= value <= most and value % 1 == 0, int


def _flag(letter: str, default: Any, rule: FlagRule | None, meaning: str) -> Any:
    """Declare a flag as a dataclass field. A flag without a `rule` takes a path."""
    return field(default=default, metadata={"letter": letter, "rule": rule, "meaning": meaning})


@dataclass(frozen=True)
class Arguments:
    data: Path
    model_out: Path | None = None
    test: Path | None = _flag("T", None, None, "test rows; without it the training rows are evaluated")
    universum: Path | None = _flag("U", None, None, "Universum rows, besides those labelled -2")
    unlabelled: Path | None = _flag("u", None, None, "unlabelled rows, besides those labelled -3")
    model_in: Path | None = _flag("F", None, None, "evaluate this model, and do not train")
    decisions: Path | None = _flag("D", None, None, "write the decision values")
    report: Path | None = _flag("f", None, None, "write a report")
    format: int = _flag("B", 0, _whole(0, 2), "data files are 0 text, 1 binary, 2 split")
    kernel: int = _flag("t", 0, _whole(0, 4), "0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed")
    gamma: float = _flag("g", -1, _GAMMA, "gamma; -1 is 1 over the largest index in DATA")
    degree: float = _flag("d", 3, _NUMBER, "the polynomial's degree, a whole number")
    coef0: float = _flag("r", 0, _NUMBER, "the kernel's offset")
    C: float = _flag("c", 1, _POSITIVE, "the cost of a labelled row")
    C_universum: float = _flag("C", 1, _NOT_NEGATIVE, "the cost of a Universum row: absolute, not a ratio")
    epsilon: float = _flag("G", 0.05, _NOT_NEGATIVE, "half the width of the Universum's loss-free zone")
    intercept: bool = _flag("b", True, _SWITCH, "0 removes the bias")
    ridge: bool = _flag("I", False, _SWITCH, "1 adds 1/cost to the training kernel's diagonal")
    tol: float = _flag("e", 0.001, _POSITIVE, "the stopping tolerance")
    cache_size: float = _flag("m", 256, _NOT_NEGATIVE, "the kernel cache in MiB")
    variant: int = _flag("V", 0, _whole(0, 2), "0 standard, 1 Universum as a third class, 2 all losses ramps")
    ramp: int = _flag("o", 0, _whole(0, 1), "1 makes the Universum loss a ramp")
    s: float = _flag("s", -1, _BELOW_ONE, "labelled and Universum ramps level off at 1 - s")
    S: float = _flag("S", 0, _BELOW_ONE, "unlabelled ramps level off at 1 - S")
    C_unlabelled: float = _flag("z", -1, _NUMBER, "the cost of an unlabelled row; negative is C m/n")
    balance: float | None = _flag("w", None, _NUMBER, "mean of f on unlabelled rows; else the mean label")
    balance_bound: float = _flag("a", 1e100, _NOT_NEGATIVE, "bounds the balancing multiplier; 0 is off")
    folds: int | None = _flag("v", None, _whole(2), "cross-validate with this many folds")
    classes: int = _flag("M", 0, _whole(0), "one against the rest, over this many classes")

    @property
    def outputs(self) -> list[Path]:
        return [path for path in (self.model_out, self.decisions, self.report) if path]


_FLAGS = {flag.metadata["letter"]: flag for flag in fields(Arguments) if flag.metadata}
_WITHOUT_EFFECT = ("P", "R")


def usage() -> str:
    lines = [
        "Usage: universvm [options] DATA [MODEL_OUT]    train, then evaluate",
        "       universvm [options] -F MODEL DATA       evaluate a stored model",
        "",
    ]
    for letter, flag in _FLAGS.items():
        default = "" if flag.default is None else f" (default {flag.default:g})"
        lines.append(
            f"  -{letter} {'x' if flag.metadata['rule'] else 'FILE':4}  {flag.metadata['meaning']}{default}"
        )
    return "\n".join(lines)


def number(text: str) -> float:
    """Parse a finite number, or return NaN."""
    try:
        value = float(text)
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


def parse(arguments: list[str]) -> Arguments:
    """Each flag takes the next argument, and only its first letter counts. The files come last."""
    values: dict[str, Any] = {}
    while arguments and arguments[0].startswith("-"):
        word, letter = arguments[0], arguments[0][1:2]
        if letter not in (*_FLAGS, *_WITHOUT_EFFECT):
            raise InputError(f"Unknown option {quoted(word)}. universvm --help lists the options.")
        if len(arguments) < 2 or re.match(r"[-+.=\d]", word[2:]):
            raise InputError(f"-{letter} takes its value in the next argument, after a space.")
        if letter in _FLAGS:
            values[_FLAGS[letter].name] = _value(letter, arguments[1])
        arguments = arguments[2:]
    if not arguments:
        raise InputError("The DATA file is missing: universvm [options] DATA [MODEL_OUT].")
    extra = [word for word in arguments if word.startswith("-")] + arguments[2:]
    if extra:
        raise InputError(f"{quoted(extra[0])} is out of place: universvm [options] DATA [MODEL_OUT].")
    if len(arguments) == 2:
        values["model_in" if "model_in" in values else "model_out"] = Path(arguments[1])
    return _consistent(Arguments(Path(arguments[0]), **values))


def _value(letter: str, text: str) -> Any:
    rule = _FLAGS[letter].metadata["rule"]
    if rule is None:
        return Path(text)
    expected, holds, kind = rule
    value = number(text)
    if math.isnan(value) or not holds(value):
        raise InputError(f"-{letter} must be {expected}, not {quoted(text)}.")
    return kind(value)


def _consistent(options: Arguments) -> Arguments:
    if options.variant == 1 and options.classes:
        raise InputError("-V 1 is for two classes, so it cannot go with -M.")
    if KERNELS[options.kernel] == "poly" and (options.degree < 0 or options.degree % 1):
        raise InputError(
            f"-d must be a whole number of at least 0: the power {options.degree:g} gives no kernel."
        )
    taken = {
        os.path.realpath(path)
        for path in (options.data, options.test, options.universum, options.unlabelled, options.model_in)
        if path
    }
    for path in options.outputs:
        if os.path.realpath(path) in taken and not path.is_char_device():
            raise InputError(f"{path} is named twice, and would be overwritten.")
        taken.add(os.path.realpath(path))
    if options.model_in and (options.report or options.folds):
        warn("-F does not train, so -f and -v have no effect.", stacklevel=1)
        options = replace(options, report=None, folds=None)
    if options.folds and options.test:
        warn("-v evaluates the folds, and not the rows of -T.", stacklevel=1)
    if options.variant == 2 and not options.ramp:
        warn("-V 2 needs the concave-convex procedure, so -o 1 is assumed.", stacklevel=1)
        options = replace(options, ramp=1)
    return options
