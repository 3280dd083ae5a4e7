"""A comparison's figures and main table as files, for a paper."""

import warnings
from collections.abc import Callable
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.text import Text

from usvm._compare.outcome import metrics_of
from usvm._compare.plots.text import MISSING_GLYPHS, undrawable
from usvm._compare.report import figures, tables
from usvm._compare.result import Comparison
from usvm._files.atomic import atomic_write, make_folder
from usvm._files.errors import FilePath
from usvm._files.writers import write_table
from usvm._runtime.errors import quoted


def write_for_paper(result: Comparison, folder: FilePath, remark: Callable[[str], None]) -> list[Path]:
    """Write the files and return their paths. `remark` is called with a note on anything that they lack."""
    make_folder(folder)
    *pictures, numbers = (Path(folder, name) for name in tables.PAPER_FILES)
    write_table(numbers, tables.for_paper(result))
    if metrics_of(result.svm)["roc_auc"] is None:
        remark("The test rows are all of one class, so there are no curves.")
        return [numbers]
    for draw, path in zip(
        (figures.roc, figures.precision_recall, figures.calibration), pictures, strict=True
    ):
        write_figure(draw(result), path, remark)
    return [numbers, *pictures]


def write_figure(figure: Figure, path: FilePath, remark: Callable[[str], None]) -> None:
    # Journals refuse the Type 3 fonts that Matplotlib embeds by default.
    with atomic_write(path) as file, warnings.catch_warnings(), rc_context({"pdf.fonttype": 42}):
        warnings.filterwarnings("ignore", MISSING_GLYPHS)
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=150)
    if missing := undrawable("".join(text.get_text() for text in figure.findobj(Text))):
        remark(
            f"No installed font has the characters {quoted(missing)}, so {path} shows boxes instead. Install "
            "a font that has them, such as Noto, or use the HTML report, whose text the browser draws."
        )
