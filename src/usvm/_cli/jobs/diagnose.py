"""``usvm diagnose``."""

from dataclasses import replace

from usvm._cli import terminal
from usvm._cli.flags import ModelFlags, Reading, SearchFlags, Sources
from usvm._cli.jobs.data import read_data
from usvm._cli.jobs.fitting import fit
from usvm._comparison.diagnosis import diagnose
from usvm._errors import InputError
from usvm._universum import automatic_generators


def run(
    train: str, sources: Sources, reading: Reading, tuning: SearchFlags, model: ModelFlags, as_json: bool
) -> None:
    if model.c_universum is not None or model.epsilon is not None:
        raise InputError("diagnose fits a plain SVM, which has no --c-universum or --epsilon.")
    data = read_data(train, sources, reading, tuning, model=model)
    automatic = {
        type(generator).__name__: generator
        for generator in automatic_generators(data.encoded(data.task.X), len(data.task.schema.classes))
    }
    candidates = data.candidates | (automatic if data.automatic else {})
    if not candidates:
        raise InputError("There is no Universum to diagnose: name a file or a generator with --universum.")
    svm = fit(replace(data, candidates={}, automatic=False), model, tuning)
    groups = {"groups": data.task.groups, "groups_universum": data.groups_universum}
    diagnosis = diagnose(svm, data.task.X, data.task.y, candidates, **groups)
    if as_json:
        terminal.say_json(diagnosis.to_dict() | {"notes": data.notes})
        return
    for line in str(diagnosis).splitlines():
        terminal.say(line)
