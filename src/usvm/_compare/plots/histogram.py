"""One panel of histograms: its bins, its styles and its frame."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from usvm._compare.plots.text import literal
from usvm._runtime.types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The colours are Okabe and Ito's. Hatch, fill and dashes also distinguish the series, for greyscale print.
NEGATIVE = {"edgecolor": "#0072B2", "facecolor": "#0072B247", "fill": True, "linewidth": 1.2}
# No tint behind the hatch: in SVG its transparency would fade the hatch too.
POSITIVE = {"edgecolor": "#D55E00", "facecolor": "none", "fill": True, "linewidth": 1.2, "hatch": "////"}
UNIVERSUMS = [
    {"edgecolor": color, "linestyle": dashes, "linewidth": 1.8, "zorder": 3}
    for color, dashes in [
        ("#1A1A1A", "solid"),
        ("#009E73", (0, (3, 1))),
        ("#CC79A7", (0, (1, 0.8))),
        ("#E69F00", (0, (4, 1, 1, 1))),
        ("#56B4E9", (0, (7, 1.5))),
        ("#666666", (0, (3, 1, 1, 1, 1, 1))),
    ]
]
_INK = "#555555"

Series = tuple[str, Array, Mapping[str, Any]]  # a name, values and a style


@dataclass(frozen=True)
class Scale:
    """What the values mean: the axis's label, and where its lines go."""

    label: str
    dashed: tuple[float, ...] = ()
    has_boundary: bool = True  # at zero
    has_margin: bool = False  # between the dashed lines

    @classmethod
    def of(cls, loss: str, n_classes: int) -> Scale:
        """Return the scale for the raw decision values of a model with this loss."""
        if loss == "hinge":
            return cls("Decision value (boundary 0, margins ±1)", (-1, 1), has_margin=True)
        if loss == "logistic":
            return cls("Decision value (log odds)", has_boundary=n_classes == 2)
        if n_classes == 2:
            return cls("Decision value (boundary 0, targets ±1)", (-1, 1))
        rest = 1 / (n_classes - 1)
        return cls(f"Decision value (targets −{rest:.2g} and 1)", (-rest, 1), has_boundary=False)


def limits(labelled: Array, universums: list[Array]) -> tuple[float, float]:
    """Cover the margins and all values, up to three times as far out as the bulk of the labelled rows."""
    reach = 3 * max(1.0, float(np.quantile(np.abs(labelled), 0.75, method="lower")))
    values = np.concatenate([labelled, *universums]).clip(-reach, reach)
    return min(values.min(), -1.5), max(values.max(), 1.5)


def bin_edges(low: float, high: float, bins: int) -> Array:
    """Centre bins on the multiples of a width that divides 1, so that a peak at a margin is in one bin."""
    span = high - low
    width = 1 / (bins // span) if span <= bins else span / bins
    edges: Array = (np.arange(round(low / width), round(high / width) + 2) - 0.5) * width
    return edges


def draw_histograms(ax: Axes, series: Sequence[Series], edges: Array) -> None:
    """Draw each series that has values, with the legend and the notes on outliers."""
    series = [entry for entry in series if len(entry[1])]
    steps = []
    for name, values, style in series:
        counts, _ = np.histogram(values.clip(edges[0], edges[-1]), edges)
        steps.append(ax.stairs(counts / len(values), edges, label=name, **style))
    ax.set_ylim(0, 1.05 * max((step.get_data()[0].max() for step in steps), default=1))

    names = [literal(name, 28, f" (n = {len(values):,})") for name, values, _ in series]
    legend = ax.legend(
        steps,
        [""] * len(steps),
        loc="upper center",  # under the axis label, where it hides no bin
        bbox_to_anchor=(0.48, 0),
        borderaxespad=3.8,
        ncols=len(names) if sum(len(name["text"]) for name in names) <= 52 else 1,
        columnspacing=1,
        handlelength=1.6,
        handletextpad=0.4,
        fontsize="small",
        frameon=False,
    )
    # Names go in afterwards: a legend drops those that start with "_", and reads "$" as mathematics.
    for text, properties in zip(legend.get_texts(), names, strict=True):
        text.set(**properties)

    everything = np.concatenate([values for _, values, _ in series])
    for x, side, outside in [(0, "left", everything < edges[0]), (1, "right", everything > edges[-1])]:
        if outside.any():
            furthest = max(everything[outside], key=abs)
            note = f"end bin includes values out to {furthest:.4g}".replace(" -", " −")
            offset = (4 - 8 * x, 0)
            ax.annotate(
                note,
                (x, 0.5),
                offset,
                xycoords="axes fraction",
                textcoords="offset points",
                ha=side,
                va="center",
                rotation=90,
                fontsize="x-small",
                color=_INK,
            )


def draw_frame(ax: Axes, edges: Array, scale: Scale) -> None:
    """Mark the boundary and the margins or targets, and label the axes."""
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    if scale.has_margin:
        ax.axvspan(min(scale.dashed), max(scale.dashed), color="#808080", alpha=0.07, linewidth=0, zorder=0)
    for x in sorted([*scale.dashed, 0] if scale.has_boundary else scale.dashed):
        ax.axvline(x, color=_INK, linestyle="dashed" if x else "solid", linewidth=0.8, zorder=0.5)
    ax.set_xlim(edges[0], edges[-1])
    ax.set_xlabel(scale.label)
    ax.set_ylabel("Share of each set")
    ax.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.spines[["top", "right"]].set_visible(False)
