"""A comparison's summary for a terminal."""

import textwrap

from usvm._compare.plots.text import printable
from usvm._compare.report import sentences, tables
from usvm._compare.report.text_table import aligned
from usvm._compare.result import Comparison


def as_text(result: Comparison, train_command: str | None = None) -> str:
    """Return the summary: the decision, the relevant tables, and any command that trains the model."""
    opening = sentences.verdict(result)
    if result.unlabelled is not None:
        opening.append(sentences.pile(result))
    opening.append(f"{sentences.fitted(result)} {sentences.relation_to_paper(result)}")
    blocks = ["\n".join(map(printable, [*opening, *sentences.hints(result)]))]
    if result.rejection is not None:
        blocks.append(f"Rejection (answering “none of these”):\n{aligned(tables.rejection(result))}")
        blocks.append(textwrap.fill(sentences.rejection_caution(result.rejection), 100))
    confusion = tables.confusion(result, sentences.classifying_model(result))
    blocks += [
        aligned(table) for table in (tables.scores(result), tables.rivals(result), confusion) if table.rows
    ]
    if sentences.has_own_universum(result):
        best = result.diagnosis.universums[result.diagnosis.ranking[0]]
        lines = [aligned(tables.universums(result))] if sentences.shows_each_universum(result) else []
        subject = "The best Universum" if len(result.universums) > 1 else "The Universum"
        blocks.append("\n".join([*lines, printable(f"{subject} was “{best.name}”. {best.verdict}")]))
    summed = (
        " The confusion counts are summed over the splits."
        if confusion.rows and len(result.draws) > 1
        else ""
    )
    blocks.append(
        f"Ranges in brackets are {result.level:.0%} confidence intervals, and differences are in percentage "
        f"points. {sentences.design(result)}{summed}"
    )
    if train_command is not None:
        blocks.append(f"{sentences.how_to_train(result)}\n  {printable(train_command)}")
    return "\n\n".join(blocks)
