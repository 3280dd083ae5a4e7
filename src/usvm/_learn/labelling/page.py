"""A sheet as one static HTML page, on which a person labels its rows. docs/labelling.md describes it."""

import hashlib
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd

from usvm._features.pictures import thumbnail
from usvm._files.atomic import would_lose_work
from usvm._files.labels import NO_CLASS
from usvm._files.writers import atomic_text, row_cells
from usvm._runtime.errors import quoted, shortened

MOST_ROWS = 2000  # on a page
_CHARACTERS, _FIELDS = 3000, 40  # the most characters of a text, and the most other cells, shown for a row
_SIDE = 320  # of a picture, in pixels


class Card(NamedTuple):
    """What a page shows of one row."""

    text: str
    image: str | None  # a data URL
    fields: list[tuple[str, str]]  # the row's other cells, as (column, value)
    guess: str = ""
    remark: str = ""
    kind: int | None = None  # the index of the row's cluster on the page


class Heading(NamedTuple):
    """What a page shows of one cluster."""

    title: str
    remark: str
    guess: str


def cards_of(cells: pd.DataFrame, items: dict[str, str], folder: Path) -> list[Card]:
    """Return each row's card. `items` marks "text" and "image" columns; paths are relative to `folder`."""
    texts, images = ([name for name in cells if items.get(name) == item] for item in ("text", "image"))
    others = [name for name in cells if name not in texts][:_FIELDS]
    cards = []
    for row in cells[[*texts, *others]].fillna("").astype(str).to_dict("records"):
        text = "\n".join(filter(None, (row[name] for name in texts)))
        image = thumbnail(folder / row[images[0]], _SIDE) if images and row.get(images[0]) else None
        fields = [(name, shortened(row[name], _CHARACTERS)) for name in others if row[name]]
        cards.append(Card(shortened(text, _CHARACTERS), image, fields))
    return cards


def _saved_name(page: str, inputs: Sequence[str]) -> str:
    """Return a name for the downloaded sheet that overwrites no input or edited file beside the page."""
    names = (f"{Path(page).stem}{f'-{number}' if number > 1 else ''}.csv" for number in count(1))
    taken = {Path(name).resolve() for name in inputs}
    paths = (Path(page).with_name(name) for name in names)
    return next(path for path in paths if path.resolve() not in taken and not would_lose_work(path)).name


def stranger_flag(stranger: str) -> str:
    """Return the end of the advice on how to train: a flag, if strangers have a non-default label."""
    return "" if stranger == NO_CLASS else f", with --universum-label {quoted(stranger)}"


def write_page(
    path: str,
    sheet: pd.DataFrame,
    label: str,
    cards: Sequence[Card],
    *,
    title: str,
    advice: str,
    classes: Sequence[Any],
    stranger: str,
    inputs: Sequence[str],
    kinds: Sequence[Heading] = (),
) -> None:
    """Write the page. `cards` show the first rows of `sheet`, and the answers go in its column `label`."""
    column = list(sheet).index(label)
    content = {
        "lines": row_cells(sheet),
        "column": column,
        "given": [str(cell) for cell in sheet[label][: len(cards)]],
        "cards": [card._asdict() for card in cards],
        "kinds": [kind._asdict() for kind in kinds],
        "classes": list(map(str, classes)),
        "stranger": stranger,
        "file": _saved_name(path, inputs),
    }
    # The browser stores the answers under this key, so they are never applied to another sheet's rows.
    content["id"] = hashlib.sha256(repr(content["lines"]).encode()).hexdigest()[:20]
    environment = jinja2.Environment(loader=jinja2.PackageLoader("usvm._learn.labelling"), autoescape=True)
    with atomic_text(path) as text:
        text.write(
            environment.get_template("page.html").render(
                title=title, advice=advice, flag=stranger_flag(stranger), content=content
            )
        )
