"""``usvm diagnose``."""

from dataclasses import replace

from usvm._cli import terminal
from usvm._cli.flags import Learning
from usvm._cli.jobs.data import read_inputs
from usvm._cli.jobs.fitting import classifier_settings, fitting
from usvm._compare.diagnose import diagnose_trained
from usvm._learn.task.candidates import Candidates, Universum, automatic_generators
from usvm._learn.task.notes import notes_on
from usvm._learn.train import train
from usvm._runtime.errors import InputError


def run(flags: Learning) -> None:
    if flags.c_universum is not None or flags.epsilon is not None:
        raise InputError("diagnose fits a plain SVM, so --c-universum and --epsilon do not apply.")
    data = read_inputs(flags, [])
    prepared = data.prepared
    data.tell(*notes_on(prepared.task))
    candidates = list(prepared.task.candidates)
    if data.automatic:
        generators = automatic_generators(prepared.encoding().labelled.X, len(data.files.schema.classes))
        candidates += [Universum.generated_by((generator,)) for generator in generators]
    if not candidates:
        raise InputError("There is no Universum to diagnose: name a file or a generator with --universum.")
    plain = replace(data, prepared=prepared.without_universum(), automatic=False)
    settings = classifier_settings(plain)
    with fitting(flags):
        trained = train(plain.prepared, settings)
    task = replace(prepared.task, candidates=Candidates(tuple(candidates)), validation=None)
    diagnosis = diagnose_trained(prepared.for_task(task), trained)
    if flags.as_json:
        terminal.say_json(diagnosis.to_dict() | {"notes": data.notes})
    else:
        terminal.say(*str(diagnosis).splitlines())
