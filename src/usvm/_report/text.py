"""A comparison's summary for a terminal."""

from usvm._experiment.findings import Findings
from usvm._plotting import printable
from usvm._report import decision, pile, rejection, table, wording
from usvm._report.cells import aligned


def as_text(result: Findings, train_command: str | None = None) -> str:
    """The decision, the line that makes the model, and the tables."""
    headline, *grounds = map(printable, decision.sentences(result))
    opening = [headline, *grounds]
    if result.unlabelled is not None:
        opening.append(pile.summary(result))
    if train_command is not None:
        opening += ["", wording.making(result), f"  {printable(train_command)}"]
    confusion = table.confusion(result, decision.naming(result))
    tables = table.scores(result), table.rivals(result), confusion, table.parameters(result)
    blocks = ["\n".join(opening), *(aligned(one) for one in tables if one.rows)]
    if result.universums and (result.unlabelled is None or result.settings["universum_rows"]):
        best = result.diagnosis.universums[result.diagnosis.ranking[0]]
        lines = [aligned(table.universums(result))] if decision.shows_each(result) else []
        blocks.append("\n".join([*lines, printable(f"“{best.name}” on its own: {best.verdict}")]))
    blocks.append(f"In brackets: {result.level:.0%} intervals. {wording.design(result)}")
    if result.rejection is not None:
        blocks.append(rejection.as_text(result.rejection, decision.addition(result)))
    return "\n\n".join(blocks)
