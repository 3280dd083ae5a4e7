"""One run of the command: which machines it trains, on which rows it scores them, and what it reports."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from warnings import warn

import numpy as np

from usvm._cli.universvm.data import DataFiles, folds, load
from usvm._cli.universvm.model import Machine, model_lines, read_model
from usvm._cli.universvm.options import Arguments
from usvm._cli.universvm.training import Trainer
from usvm._files.atomic import atomic_write
from usvm._files.errors import FileError
from usvm._runtime.errors import counted, listed
from usvm._runtime.types import Array

Writes = list[tuple[Path | None, Iterable[str]]]  # each output file, if it was asked for, and its lines


def run(options: Arguments) -> bool:
    """Do what the options ask, and return whether every fit converged."""
    with ExitStack() as stack:
        # Open the outputs first, so that a bad path fails before any training.
        files = {path: stack.enter_context(atomic_write(path)) for path in options.outputs}
        data = load(options)
        trainer = Trainer(options, data)
        outputs = (
            _apply(options.model_in, options, data) if options.model_in else _train(options, data, trainer)
        )
        for path, lines in outputs:
            if path:
                try:
                    files[path].writelines(f"{line}\n".encode() for line in lines)
                    files[path].flush()
                except OSError as error:  # otherwise the error would name the file that was opened last
                    raise FileError(path, f"cannot be written ({error.strerror}).") from error
    return trainer.converged


def _apply(path: Path, options: Arguments, data: DataFiles) -> Writes:
    model = read_model(path)
    rows = np.concatenate([data.test, data.training])
    if not len(rows):
        raise FileError(options.data, "has no row with a label of -1 or more. Pass other rows with -T.")
    vectors = [machine.decide(data.X[rows]) for machine in model]
    print(f"Testing on test set with {len(rows)} examples:")
    if options.classes and len(model) == 1:
        warn(f"{path} holds only one machine, so -M gives no accuracy. Train it again.", stacklevel=1)
    else:
        _score(model, vectors, data.labels[rows], data.classes(rows))
    return [(options.decisions, _decision_lines(vectors))]


def _train(options: Arguments, data: DataFiles, trainer: Trainer) -> Writes:
    classes = data.classes(data.training)
    _check_classes(options, classes)
    tested = data.test if options.test else data.training
    evaluations = []
    splits = folds(data, options.folds) if options.folds else [(data.training, tested)]
    for fold, (training, rows) in enumerate(splits, 1):
        if options.folds:
            print(f" Training fold ({fold}/{options.folds})")
        halves, model = _fit(options, data, trainer, training)
        vectors = [machine.decide(data.X[rows]) for machine in halves + model]
        name = "test" if options.test or options.folds else "training"
        print(f"Testing on {name} set with {len(rows)} examples:")
        accuracy = _score(model, vectors[len(halves) :], data.labels[rows], classes)
        labels = data.labels[training]
        signs = np.where(labels == classes[-1], 1, -1) if options.classes else _signs(labels, classes)
        evaluations.append(_Evaluation(signs, vectors, accuracy))
    report = list(_report_lines(options, data, trainer, evaluations))
    if options.folds:
        if options.model_out:
            _, model = _fit(options, data, trainer, data.training)
        mean = np.mean([evaluation.accuracy for evaluation in evaluations])
        print(f"Mean Cross Validation Accuracy: {mean:g}")
    decisions = _decision_lines([vector for evaluation in evaluations for vector in evaluation.vectors])
    return [(options.model_out, model_lines(model)), (options.decisions, decisions), (options.report, report)]


def _check_classes(options: Arguments, classes: list[int]) -> None:
    if len(classes) < 2:
        found = f"only the class {classes[0]}" if classes else "no labelled rows"
        raise FileError(options.data, f"has {found}, and training needs two classes.")
    found = f"has the {len(classes)} classes {listed(classes)}"
    if options.classes:
        if options.classes != len(classes):
            warn(f"{options.data} {found}: training those, not -M {options.classes}.", stacklevel=1)
    elif len(classes) > 2:
        if -1 not in classes:
            raise FileError(options.data, f"{found}. Add -M {len(classes)}.")
        warn(f"{options.data} {found}: without -M, all but -1 are the positive class.", stacklevel=1)


def _fit(
    options: Arguments, data: DataFiles, trainer: Trainer, rows: Array
) -> tuple[list[Machine], list[Machine]]:
    """Return the two binary machines of a -V 1 model (otherwise none), and the machines that predict."""
    classes = data.classes(data.training)
    labels = data.labels[rows]
    if options.classes:
        model = []
        for label in classes:
            print(f" Training {label}  vs. Rest")
            model.append(replace(trainer.fit(rows, labels == label, data.universum), label=label))
        return [], model
    signs = _signs(labels, classes)
    if options.variant != 1:
        return [], [trainer.fit(rows, signs > 0, data.universum)]
    rows, signs = np.append(rows, data.universum), np.pad(signs, (0, len(data.universum)))
    sides = dict.fromkeys(_signs(np.array(classes), classes).tolist())
    halves = {side: trainer.fit(rows, signs == side, rows[:0]) for side in sides}
    return list(halves.values()), [halves[1] - halves[-1]]


def _signs(labels: Array, classes: list[int]) -> Array:
    """Return ±1 for each label, or 0 for a label on neither side. The smallest class is the negative one."""
    least = min(classes, default=-1)
    if len(classes) == 1 and least > 0:  # rows to evaluate may all be positive
        least = -1
    positive = labels >= 0 if least == -1 else np.isin(labels, classes)
    return np.where(labels == least, -1, positive)


def _score(model: list[Machine], vectors: list[Array], labels: Array, classes: list[int]) -> float:
    if len(model) > 1:
        names = np.array([machine.label for machine in model])
        right = names[np.argmax(vectors, axis=0)] == labels
        known = np.isin(labels, names)
    else:
        signs = _signs(labels, classes)
        right = np.where(vectors[0] >= 0, 1, -1) == signs
        known = signs != 0
    if not known.all():
        count, strangers = counted(int((~known).sum()), "row"), listed(np.unique(labels[~known]).tolist())
        warn(
            f"Counted as errors: {count} labelled {strangers}, which is no class of the model.", stacklevel=1
        )
    accuracy = 100 * float(right.mean())
    print(f"{'=' * 43}\n   Accuracy= {accuracy:g} ({right.sum()}/{len(right)})\n{'=' * 43}")
    return accuracy


@dataclass(frozen=True)
class _Evaluation:
    """The test results of one fold, or of the only fit."""

    signs: Array  # the training rows' labels, as ±1
    vectors: list[Array]
    accuracy: float  # per cent


def _decision_lines(vectors: list[Array]) -> Iterator[str]:
    yield "\n# function values"
    for number, values in enumerate(vectors, 1):
        yield f"f{{{number}}} = [ {' ,'.join(f'{value:g}' for value in values.tolist())}];"


def _report_lines(
    options: Arguments, data: DataFiles, trainer: Trainer, evaluations: list[_Evaluation]
) -> Iterator[str]:
    last = evaluations[-1]
    unlabelled = len(data.unlabelled)
    yield "# data set sizes"
    yield f"training={len(last.signs)}"
    yield f"test={len(last.vectors[0]) if options.folds else len(data.test)}"
    yield f"unlabeled={unlabelled}"

    yield (
        f"\n# {options.folds}-fold cross validation parameters"
        if options.folds
        else "\n# training parameters"
    )
    default = options.C * len(last.signs) / unlabelled if unlabelled else math.inf
    values = {
        "c": options.C,
        "C": options.C_universum,
        "z": default if options.C_unlabelled < 0 else options.C_unlabelled,
        "t": options.kernel,
    }
    values |= {"s": options.s, "G": options.epsilon} if options.ramp else {"G": options.epsilon}
    if unlabelled:
        values |= {
            "S": options.S,
            "<y>_train": last.signs.mean() if options.balance is None else options.balance,
        }
    yield from (f"{name}={value:g}" for name, value in values.items())
    offset = f"r={options.coef0:g}"
    yield from {
        1: ["kernel=POLY", offset, f"d={options.degree:g}"],
        2: ["kernel=RBF", f"g={trainer.gamma:g}"],
        3: ["kernel=SIGMOID", offset],
    }.get(options.kernel, ["kernel=LINEAR"])
    yield offset

    yield "\n# algorithm parameters"
    yield f"o={options.ramp}"
    yield f"optimizer={'cccp' if options.ramp else 'svqp2'}"
    yield f"Max_alpha={trainer.largest_coefficient:g}"

    yield "\n# training times"
    yield from (f"time {number} ={seconds:g}" for number, seconds in enumerate(trainer.times, 1))

    yield "\n# accuracies"
    accuracies = [evaluation.accuracy for evaluation in evaluations]
    if options.folds:
        yield from (f"fold {number} ={accuracy:g}" for number, accuracy in enumerate(accuracies, 1))
    yield f"mean accuracy={np.mean(accuracies):g}"
