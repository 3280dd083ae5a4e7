"""The results as a Markdown page."""

import platform
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from reproductions import curves, markdown
from reproductions.cells import Errors
from reproductions.store import Store
from reproductions.tables import Estimate, Line, Measured, Table, gain

_INTRODUCTION = """# Reproducing the published results

This page is written by `make reproduce`. It reruns Weston, Collobert, Sinz, Bottou and Vapnik (2006),
"Inference with the Universum", and the manual of Cherkassky and Dhar's Universum SVM package. MNIST is by
LeCun, Cortes and Burges; [Data sets](datasets.md) says where to get it and the others.

```sh
make reproduce ARGS="--data FOLDER"   # everything; resumes after an interruption
make reproduce ARGS="table4"          # one table
make reproduce ARGS="--no-auto"       # without the search="auto" columns
make reproduce ARGS="--redo auto"     # measure those again; --redo all measures everything again
```

- Errors are test errors in per cent: the mean ± its standard error over ten draws, with the seeds 0 to 9.
  Every parameter is chosen on validation rows.
- The **gain** is the plain SVM's error minus the U-SVM's on the same draws. A Universum helps, and its gain
  is in bold, if that exceeds two standard errors.
- A published error is **matched** if ours is within 2√2 standard errors of it, the published mean being
  taken to be as noisy as ours. It is **reached** if it is matched or ours is lower.
- The paper gives no grids; ours are under each table. `search="published"` tunes C and the kernel for the
  plain SVM and then the Universum's parameters, and `search="grid"` tries every combination. The "auto"
  columns leave the grids to `search="auto"`, on the same draws; they are blank where they were not run."""

_SYMBOLS = {"Cs": "C", "gammas": "γ", "degrees": "degree", "ratios": "C*/C", "epsilons": "ε"}


def write(path: Path, tables: Sequence[Table], store: Store) -> None:
    """Write the page, with its pictures in ``images`` beside it. An unfinished table keeps its old text."""
    images = path.parent / "images"
    images.mkdir(parents=True, exist_ok=True)
    old = path.read_text(encoding="utf-8").split("\n\n## ")[1:] if path.exists() else []
    sections = {section.partition("\n")[0]: section.strip() for section in old}
    for table in tables:
        if all(map(store.get, table.jobs())):
            sections[table.title] = "\n\n".join(_section(table, store, images))
    kept = [sections[table.title] for table in tables if table.title in sections]
    path.write_text("\n\n## ".join([_INTRODUCTION, *kept]) + "\n", encoding="utf-8")


def _section(table: Table, store: Store, images: Path) -> Iterator[str]:
    yield table.title
    yield from map(markdown.paragraph, table.protocol.split("\n\n"))
    if table.claim:
        measured = [(line, store.get(line.cell)) for line in table.lines]
        results = filter(None, map(store.get, [*(line.cell for line in table.lines), *table.auto_jobs()]))
        seconds = sum(result.seconds for result in results)
        yield table.claim(measured)
        yield markdown.table(_rows(table.setting, measured, store))
        yield markdown.paragraph(
            f"{_grids(table.lines)} `{table.name}` took {seconds:.0f} s on one {platform.machine()} core."
        )
        if table.curve:
            picture = images / f"reproduction-{table.name}.png"
            curves.draw(measured, table.setting, picture)
            yield f"![Test error against {table.setting}, published and ours](images/{picture.name})"
    if table.exhibit:
        yield from table.exhibit.show(store.get(table.exhibit), images)


def _rows(heading: str, measured: Measured, store: Store) -> list[list[str]]:
    rows = [[heading, "Universum", "published", "ours", "gain", "auto", "auto gain"]]
    for setting, group in groupby(measured, lambda pair: pair[0].setting):
        lines = [(line, errors, store.get(line.cell.auto())) for line, errors in group]
        line, errors, auto = lines[-1]
        ours, ours_auto = (str(Estimate.of(one.svm)) if one else "" for one in (errors, auto))
        rows.append([f"**{setting}**", "none", f"{line.published_svm:.2f}", ours, "", ours_auto, ""])
        rows += [
            ["", line.universum, f"{line.published:.2f}", *_usvm(errors), *_usvm(auto)]
            for line, errors, auto in lines
        ]
    return rows if any(row[-1] for row in rows[1:]) else [row[:-2] for row in rows]


def _usvm(errors: Errors | None) -> list[str]:
    if errors is None:
        return ["", ""]
    difference = gain(errors)
    return [str(Estimate.of(errors.usvm)), f"**{difference}**" if difference.positive else str(difference)]


def _grids(lines: Sequence[Line]) -> str:
    """The searches as they were run, one sentence for each kernel."""
    sentences = {}
    for search in (line.cell.search for line in lines):
        axes = [
            f"{symbol} in {{{', '.join(f'{value:.3g}' for value in search[axis])}}}"
            for axis, symbol in _SYMBOLS.items()
            if axis in search
        ]
        axes += [] if "Cs" in search else ["otherwise the manual's grids" if axes else "the manual's grids"]
        kernel = search.get("kernel", "rbf")
        sentences[kernel] = f'Tuning ({kernel}): `search="{search["search"]}"` with {"; ".join(axes)}.'
    return " ".join(sentences.values()).replace("C*", r"C\*")
