"""The results as a Markdown page."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from reproductions import curves, markdown
from reproductions.store import Store
from reproductions.tables import Estimate, Line, Measured, Table, gain

_INTRODUCTION = """# Reproducing the published results

This page is written by `make reproduce`. It reruns the experiments of Weston, Collobert, Sinz, Bottou and
Vapnik (2006), "Inference with the Universum" ("the paper" below), and of the manual of Cherkassky and Dhar's
MATLAB Universum SVM package ("the manual"). MNIST is by LeCun, Cortes and Burges. [Data sets](datasets.md)
says where to get it and the other data.

```sh
make reproduce ARGS="--data FOLDER"   # everything; resumes after an interruption
make reproduce ARGS="table4"          # one table
make reproduce ARGS="table4 --redo"   # the same, forgetting what was measured
```

- Errors are test error rates in per cent: the mean ± its standard error over ten repetitions, with the seeds
  0 to 9. Every parameter is chosen on validation rows.
- Ten repetitions give only a rough standard error. For example, Table 1's plain SVM at 1000 rows has an error
  rate of 1.34 ± 0.11 with the seeds 10 to 19. The gains are more reliable than the error rates, because they
  are paired differences.
- The **gain** is the plain SVM's error rate minus the U-SVM's on the same random splits. If the gain exceeds
  two standard errors, it is in bold and we say that the Universum helps.
- A published error is **matched** if ours is within 2√2 standard errors of it. This assumes that the
  published mean is as noisy as ours. A published error is **reached** if it is matched or ours is lower.
- The paper does not give its parameter grids. Ours are under each table, where "the manual's" means the
  manual's default grid. `search="published"` first tunes C and the kernel for the plain SVM, and then the
  Universum's parameters. `search="grid"` tries every combination. [Accuracy](accuracy.md) has the results of
  usvm's default search."""

_SYMBOLS = {"Cs": "C", "gammas": "γ", "degrees": "degree", "ratios": r"C\*/C", "epsilons": "ε"}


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
    yield f"    make reproduce ARGS={table.name}"
    yield from map(markdown.paragraph, table.protocol.split("\n\n"))
    if table.claim:
        measured = [(line, store.get(line.cell)) for line in table.lines]
        yield from table.claim(measured)
        yield markdown.table(_rows(table.setting, measured))
        yield markdown.table(_grids(table.lines))
        if table.curve:
            picture = images / f"reproduction-{table.name}.png"
            curves.draw(measured, table.setting, picture)
            yield f"![Test error against {table.setting}, published and ours](images/{picture.name})"
    if table.exhibit:
        yield from table.exhibit.show(store.get(table.exhibit), images)


def _rows(heading: str, measured: Measured) -> list[list[str]]:
    rows = [[heading, "Universum", "published", "ours", "gain"]]
    for setting, group in groupby(measured, lambda pair: pair[0].setting):
        lines = list(group)
        line, errors = lines[-1]
        rows.append([f"**{setting}**", "none", f"{line.published_svm:.2f}", str(Estimate.of(errors.svm)), ""])
        for line, errors in lines:
            difference = gain(errors)
            shown = f"**{difference}**" if difference.positive else str(difference)
            rows.append(["", line.universum, f"{line.published:.2f}", str(Estimate.of(errors.usvm)), shown])
    return rows


def _grids(lines: Sequence[Line]) -> list[list[str]]:
    """The searches as they were run, a row for each kernel."""
    searches = {line.cell.search.get("kernel", "rbf"): line.cell.search for line in lines}
    rows = [["kernel", "search", *_SYMBOLS.values()]]
    for kernel, search in searches.items():
        rows.append([kernel, search["search"], *(_values(search, kernel, axis) for axis in _SYMBOLS)])
    return rows


def _values(search: dict[str, Any], kernel: str, axis: str) -> str:
    if axis in search:
        return ", ".join(f"{value:.3g}" for value in search[axis])
    unused = {"linear": ("gammas", "degrees"), "rbf": ("degrees",)}
    return "" if axis in unused.get(kernel, ()) else "the manual's"
