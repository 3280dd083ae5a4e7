"""The report as one self-contained HTML page."""

import base64
import io
import os
import platform
import warnings
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import jinja2
from matplotlib import style
from matplotlib.figure import Figure

from usvm._comparison import diagnosis
from usvm._comparison.result import Result
from usvm._files.writers import atomic_text
from usvm._report import figures, landscape, table, wording

_LIBRARIES = ("usvm", "numpy", "scipy", "scikit-learn", "numba")
# Text stays text, so that the browser's fonts draw every script. The salt makes the page reproducible.
_STYLE = ("default", {"svg.fonttype": "none", "svg.hashsalt": "usvm", "font.sans-serif": ["DejaVu Sans"]})


def render(
    result: Result,
    path: str | os.PathLike[str] | None = None,
    *,
    title: str | None = None,
    command: str | None = None,
    notes: Iterable[str] = (),
) -> str:
    """The page, which is also written to `path` if that is given.

    `title` names the task, `command` stands in for the Python call that repeats the run, and `notes` are
    listed under it.
    """
    page = _fill("page.html", result, title=title, command=command, notes=list(notes))
    if path is not None:
        with atomic_text(path) as file:
            file.write(page)
    return page


def embedded(result: Result) -> str:
    """The report as a fragment for a notebook. Its styles reach nothing outside it."""
    return _fill("report.html", result, title=None, command=None, notes=[])


def _fill(template: str, result: Result, **given: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("usvm._report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["image"] = _image
    with style.context(list(_STYLE)), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        page = environment.get_template(template).render(
            given,
            result=result,
            rows=table.rows(result),
            wording=wording,
            figures=figures,
            landscape=landscape,
            limits=diagnosis,
            versions={name: version(name) for name in _LIBRARIES} | {"Python": platform.python_version()},
        )
    return page.encode(errors="replace").decode()  # a file's name need not be valid Unicode


def _image(figure: Figure) -> str:
    """A data URL. As an image, an SVG keeps its styles and identifiers to itself."""
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
