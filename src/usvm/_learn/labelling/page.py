"""A sheet as one static HTML page, on which a person labels its rows. docs/labelling.md describes it."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd

from usvm._features.pictures import thumbnail
from usvm._files.writers import atomic_text, row_cells

MOST_ROWS = 2000  # on a page
_CHARACTERS, _FIELDS = 3000, 40  # of a row's text, and its other cells that are shown
_SIDE = 320  # of a picture, in pixels


class Card(NamedTuple):
    """What a page shows of one row."""

    text: str
    image: str | None  # a data URL
    fields: list[tuple[str, str]]  # its other cells, by their columns
    guess: str = ""
    remark: str = ""
    kind: int | None = None  # its place among the page's kinds


class Heading(NamedTuple):
    """What a page shows of one kind."""

    title: str
    remark: str
    guess: str


def cards_of(cells: pd.DataFrame, kinds: dict[str, str], folder: Path) -> list[Card]:
    """`kinds` says which columns hold a "text" or an "image", whose paths lead from the `folder`."""
    texts, images = ([name for name in cells if kinds.get(name) == kind] for kind in ("text", "image"))
    others = [name for name in cells if name not in texts][:_FIELDS]
    cards = []
    for row in cells[[*texts, *others]].fillna("").astype(str).to_dict("records"):
        text = "\n".join(filter(None, (row[name] for name in texts)))
        image = thumbnail(folder / row[images[0]], _SIDE) if images and row.get(images[0]) else None
        fields = [(name, _shortened(row[name])) for name in others if row[name]]
        cards.append(Card(_shortened(text), image, fields))
    return cards


def _shortened(text: str) -> str:
    return text if len(text) <= _CHARACTERS else f"{text[:_CHARACTERS]}…"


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
    kinds: Sequence[Heading] = (),
) -> None:
    """The `cards` show the first rows of the `sheet`. Answers go in its column `label`."""
    column = list(sheet).index(label)
    content = {
        "lines": row_cells(sheet),
        "column": column,
        "given": [str(cell) for cell in sheet[label][: len(cards)]],
        "cards": [card._asdict() for card in cards],
        "kinds": [kind._asdict() for kind in kinds],
        "classes": list(map(str, classes)),
        "stranger": stranger,
        "file": Path(path).with_suffix(".csv").name,
    }
    # The browser keeps the answers under this name, so they never land on the rows of another sheet.
    content["id"] = hashlib.sha256(repr(content["lines"]).encode()).hexdigest()[:20]
    environment = jinja2.Environment(loader=jinja2.PackageLoader("usvm._learn.labelling"), autoescape=True)
    with atomic_text(path) as text:
        text.write(environment.get_template("page.html").render(title=title, advice=advice, content=content))
