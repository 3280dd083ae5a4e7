"""Rerun the published experiments, and write the page of results."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

from reproductions import manual, page, paper
from reproductions.cells import Cell
from reproductions.store import Job, Store

TABLES = {table.name: table for table in [*paper.TABLES, *manual.TABLES]}
_HERE = Path(__file__).parent


def _options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m reproductions", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(TABLES)}; by default all")
    parser.add_argument("--data", help="the folder of data sets; by default USVM_DATA")
    parser.add_argument("--jobs", type=int, default=2, help="processes, of one thread each (default: 2)")
    parser.add_argument("--redo", action="store_true", help="forget the results of the named tables first")
    parser.add_argument(
        "--progress", type=Path, default=_HERE / ".progress", help="the folder of finished cells"
    )
    parser.add_argument(
        "--page", type=Path, default=_HERE.parent / "docs/reproduction.md", help="the page to write"
    )
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - set(TABLES):
        parser.error(f"no table is named {', '.join(unknown)}; choose from {', '.join(TABLES)}")
    return options


def _complete(store: Store, name: str, job: Job) -> str:
    with threadpool_limits(1):
        store.complete(job)
    return f"{name}: {job if isinstance(job, Cell) else type(job).__name__}"


def main(arguments: Sequence[str] | None = None) -> None:
    options = _options(arguments)
    if options.data:
        os.environ["USVM_DATA"] = options.data
    store, console = Store(options.progress), Console(markup=False, highlight=False, soft_wrap=True)
    todo = {}
    for table in map(TABLES.__getitem__, options.names or TABLES):
        try:
            if table.load:
                table.load()
        except FileNotFoundError as error:
            console.print(f"Skipping {table.name}. {error}")
            continue
        for job in table.jobs():
            if options.redo:
                store.forget(job)
            if store.get(job) is None:
                todo[job.key] = delayed(_complete)(store, table.name, job)
    finished = Parallel(options.jobs, batch_size=1, return_as="generator_unordered")(todo.values())
    for count, line in enumerate(track(finished, "Cells", total=len(todo), console=console), 1):
        console.print(f"{count}/{len(todo)} {line}")
    page.write(options.page, list(TABLES.values()), store)
    console.print(f"Wrote {options.page}")


if __name__ == "__main__":
    main()
