"""``usvm diagnose``."""

from dataclasses import replace

from usvm._cli import terminal
from usvm._cli.flags import Learning
from usvm._cli.jobs.data import read_inputs
from usvm._cli.jobs.fitting import fit
from usvm._diagnosis.diagnose import diagnose_task
from usvm._errors import InputError
from usvm._estimators.classifier import model_of
from usvm._universum import Candidates, Universum, automatic_generators


def run(flags: Learning) -> None:
    if flags.c_universum is not None or flags.epsilon is not None:
        raise InputError("diagnose fits a plain SVM, which has no --c-universum or --epsilon.")
    data = read_inputs(flags, []).with_copies()
    task, candidates = data.task, [*data.task.candidates]
    if data.automatic:
        generators = automatic_generators(data.encoding.labelled.X, len(data.files.schema.classes))
        candidates += [Universum.generated_by((generator,)) for generator in generators]
    if not candidates:
        raise InputError("There is no Universum to diagnose: name a file or a generator with --universum.")
    svm, _ = fit(replace(data, task=replace(task, candidates=Candidates()), automatic=False))
    task = replace(task, candidates=Candidates(tuple(candidates)), validation=None)
    diagnosis = diagnose_task(model_of(svm), task)
    if flags.as_json:
        terminal.say_json(diagnosis.to_dict() | {"notes": data.notes})
    else:
        terminal.say(*str(diagnosis).splitlines())
