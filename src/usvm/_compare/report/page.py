"""The report as one self-contained HTML page."""

import base64
import io
import os
import platform
import warnings
from collections.abc import Sequence
from importlib.metadata import version

import jinja2
from matplotlib import style
from matplotlib.figure import Figure

from usvm._compare import diagnosis
from usvm._compare.plots.text import MISSING_GLYPHS
from usvm._compare.report import figures, heat_maps, importance, items, python, sentences, tables
from usvm._compare.result import Comparison
from usvm._files.writers import atomic_text

_LIBRARIES = ("usvm", "numpy", "scipy", "scikit-learn", "numba")
# Text stays text, so that the browser's fonts draw every script. The salt makes the page reproducible.
_STYLE = ("default", {"svg.fonttype": "none", "svg.hashsalt": "usvm", "font.sans-serif": ["DejaVu Sans"]})


def render(
    result: Comparison,
    path: str | os.PathLike[str] | None = None,
    *,
    title: str = "usvm",
    command: str | None = None,
    train_command: str | None = None,
    notes: Sequence[str] = (),
    columns: Sequence[str] = (),
    template: str = "page.html",
) -> str:
    """Return the HTML page, and write it to `path` if that is given.

    The command line supplies what the result does not hold: the `command` that repeats the run and the
    `train_command` that trains the model, which replace the Python code; `notes` on the files that it read;
    and the names of the `columns`.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("usvm._compare.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    modules = figures, heat_maps, importance, items, python, sentences, tables
    environment.globals |= {module.__name__.rpartition(".")[2]: module for module in modules}
    environment.filters["image"] = _image
    with style.context(list(_STYLE)), warnings.catch_warnings():
        warnings.filterwarnings("ignore", MISSING_GLYPHS)
        page = environment.get_template(template).render(
            result=result,
            title=title,
            command=command,
            train_command=train_command,
            notes=notes,
            columns=columns,
            limits=diagnosis,
            versions={name: version(name) for name in _LIBRARIES} | {"Python": platform.python_version()},
        )
    page = page.encode(errors="replace").decode()  # a file's name need not be valid Unicode
    if path is not None:
        with atomic_text(path) as file:
            file.write(page)
    return page


def embedded(result: Comparison) -> str:
    """Return the report as an HTML fragment for a notebook. Its styles affect nothing outside it."""
    return render(result, template="report.html")


def _image(figure: Figure) -> str:
    """Return the figure as an SVG data URL, which keeps its styles and ids apart from the page's."""
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
