"""``usvm check``."""

from functools import cache

import numpy as np
import pandas as pd

from usvm._cli import terminal
from usvm._cli.flags import Learning
from usvm._cli.jobs.data import Inputs, read_inputs
from usvm._cli.jobs.sheets import cards_for, stranger_label
from usvm._compare.report.text_table import TextTable, aligned
from usvm._features.schema import Schema
from usvm._files.writers import check_text, is_page, write_sheet
from usvm._learn.labelling.checking import STANDS_OUT, doubts_in, most_doubtful_first
from usvm._learn.labelling.corrections import CORRECTED, GIVEN, KEY, LABEL, row_keys
from usvm._learn.labelling.page import Card, stranger_flag, write_page
from usvm._learn.task.examples import Examples
from usvm._learn.task.files import TaskFiles
from usvm._learn.task.notes import notes_on
from usvm._runtime.errors import counted, quoted, shortened

_SHOWN, _LEAST_SHOWN = 10, 0.2  # the most rows printed per source, and the doubt that they must exceed
_ON_PAGE = 500  # the most rows that the HTML page shows
_CHARACTERS = 70


def run(flags: Learning, output: str | None) -> None:
    check_text(output)
    data = read_inputs(flags, [output])
    data.refuse_generators()
    data.tell(*notes_on(data.prepared.task))
    schema = data.files.schema
    with terminal.progress("Checking"):
        parts = doubts_in(data.prepared, flags.seed)
    table = most_doubtful_first([_with_sources(part, rows, data.files) for rows, part in parts.items()])
    try:
        for source, rows in table.groupby("source"):
            terminal.say(*_summary(rows, schema, is_labelled=source == "labelled"))
    finally:  # write the file even if standard output is a closed pipe
        if output is not None:
            _write(output, table, list(parts), data)
    if output is None:
        terminal.note("Use -o FILE to write every row, or -o NAME.html for a page on which to correct them.")
    else:
        how = (
            f"Wrote all {counted(len(table), 'row')} to {output}, the most doubtful first. Correct any wrong "
            f"labels in the {quoted(LABEL)} column."
        )
        if is_page(output):
            how = (
                f"Wrote {counted(min(len(table), _ON_PAGE), 'row')} to {output}, the most doubtful first. "
                "Open it in a browser, correct any wrong labels, and save."
            )
        flag = stranger_flag(stranger_label(data))
        terminal.note(
            f"{how} Then give the corrected file to 'usvm train', after the other training files{flag}."
        )


def _write(output: str, table: pd.DataFrame, sets: list[Examples], data: Inputs) -> None:
    """Write `table` as a sheet or a page. Its index numbers the rows of all the `sets`, concatenated."""
    table = table.astype(object).where(table.notna(), "")
    table = table[[*table.columns.drop([GIVEN, KEY]), GIVEN, KEY]]
    if not is_page(output):
        write_sheet(output, table)
        return
    shown, cards, start = table.head(_ON_PAGE), dict[int, Card](), 0
    for rows in sets:
        if own := [place for place in shown.index if start <= place < start + len(rows)]:
            cards |= zip(own, cards_for(rows.take(np.array(own) - start), data, output), strict=True)
        start += len(rows)
    remarks = (f"Doubt {row.doubt:.2f}, {_place(row.file, row.line)}" for row in shown.itertuples())
    write_page(
        output,
        table,
        LABEL,
        [
            cards[place]._replace(guess=str(guess), remark=remark)
            for place, guess, remark in zip(shown.index, shown["guess"], remarks, strict=True)
        ],
        title="Check the labels",
        advice="The most doubtful rows come first, with the current label in grey. Correct any wrong labels.",
        classes=data.files.schema.classes,
        stranger=stranger_label(data),
        inputs=data.flags.train,
    )


def _place(file: str, line: object) -> str:
    return f"{file}:{line}".rstrip(":")


def _with_sources(part: pd.DataFrame, rows: Examples, read: TaskFiles) -> pd.DataFrame:
    """Add each row's file, line, key, ids and texts to `part`. A row of a folder is a file, with no line."""
    files, lines, numbers, keys, given, schema = [], [], [], [], [], read.schema
    keys_in = cache(lambda title: row_keys(read.tables[title], schema))
    for (origin, number), label in zip(map(rows.origin.source, rows.numbers.tolist()), rows.y, strict=True):
        place, is_file = origin.places[number], origin.noun == "file"
        name = origin.title.removesuffix(CORRECTED)
        files.append(f"{name.rstrip('/')}/{place}" if is_file else name)
        lines.append("" if is_file else place)
        numbers.append(number + 1)
        given.append(read.tables[origin.title].uncorrected.get(origin.places[number], label))
        keys.append(keys_in(origin.title)[number])
    part = part.assign(row=numbers, file=files, line=lines, **{GIVEN: given, KEY: keys})
    copied = {name: ids[rows.numbers] for name, ids in rows.origin.ids.items()}
    copied |= {name: np.asarray(rows.X[name]) for name in schema.encoded}
    if rows.origin.noun == "file":
        copied = {}
    return part.assign(**{f"input {name}" if name in part else name: cells for name, cells in copied.items()})


def _summary(rows: pd.DataFrame, schema: Schema, is_labelled: bool) -> list[str]:
    doubts, shown = rows["doubt"], rows[rows["doubt"] > _LEAST_SHOWN].head(_SHOWN)
    count = int((doubts > (STANDS_OUT if is_labelled else 0.5)).sum())
    verb = "look" if count > 1 else "looks"
    if is_labelled:
        found = f"{counted(len(rows), 'labelled row')}, {count or 'none'} {verb} clearly mislabelled"
    else:
        found = f"{counted(len(rows), 'Universum row')}, {count or 'none'} {verb} typical of a class"
    if shown.empty:
        return [f"Of {found}."]
    columns = {
        "Where": list(map(_place, shown["file"], shown["line"])),
        **({"Label": shown["label"].map(str)} if is_labelled else {}),
        "Looks like": shown["guess"].map(str),
        "Doubt": shown["doubt"].map("{:.2f}".format),
    }
    for name in [name for name, kind in schema.encoded.items() if kind == "text" and name in shown][:1]:
        columns["Text"] = [shortened(text, _CHARACTERS) for text in shown[name]]
    table = aligned(TextTable(list(columns), list(zip(*columns.values(), strict=True))))
    return [f"Of {found}. The most doubtful rows:", "", *table.split("\n"), ""]
