"""The table, the sentences and the trade-off figure of a comparison's rejection."""

import textwrap
from typing import TYPE_CHECKING

from usvm._experiment.rejection import Rates, Rejection
from usvm._report.cells import Cells, aligned

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TITLES = {"with_universum": "With Universum", "without_universum": "Without", "other_class": "“Other” class"}
_LOOKS = {
    "with_universum": ("With the Universum", "#0072b2", "-", "o"),
    "without_universum": ("Without it", "#6b7685", "--", "s"),
    "other_class": ("As an “other” class", "#d55e00", ":", "^"),
}
_KEPT, _RIGHT = "Known rows kept", "Kept and named rightly"


def summary(rejection: Rejection, with_universum: bool) -> str:
    """What the recommended model does, beside the other."""
    main, other, how = rejection.without_universum, rejection.with_universum, "with"
    if with_universum and other is not None:
        main, other, how = other, main, "without"
    asked = f"Asked to turn away {100 * rejection.reject_rate:g}% of known rows"
    model = (
        "the model" if other is None else f"the model {'with' if with_universum else 'without'} the Universum"
    )
    kept = f"{asked}, {model} turned away {1 - main.kept:.1%}"
    if main.let_through is None:
        return f"{kept}; no stranger could be held out."
    beside = "" if other is None else f" ({other.let_through:.1%} {how} it)"
    return f"{kept}, and let through {main.let_through:.1%} of strangers{beside}."


def table(rejection: Rejection) -> Cells:
    ways = _ways(rejection)
    titles = [_TITLES[way] for way in ways] if len(ways) > 1 else ["No Universum"]
    lines = {_KEPT: "kept", _RIGHT: "accuracy"} | dict(_strangers(rejection))
    cells = [
        [label, *(f"{getattr(one, name):.1%}" for one in ways.values())] for label, name in lines.items()
    ]
    return Cells(["", *titles], cells)


def caution(rejection: Rejection) -> str:
    """How far the figures carry."""
    low, high = rejection.interval
    stray = f"One model may turn away {low:.1%} to {high:.1%} of known rows (95% interval)."
    if rejection.n_outside and rejection.n_seen == rejection.n_outside:
        return f"{stray} The strangers are like the Universum’s: more of new kinds will get through."
    return stray


def as_text(rejection: Rejection) -> str:
    return f"None of these:\n{aligned(table(rejection))}\n\n{textwrap.fill(caution(rejection), 100)}"


def trade_offs(rejection: Rejection) -> list["Figure"]:
    """For each kind of stranger, its share let through against the share of known rows turned away."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    ways, strangers = _ways(rejection), _strangers(rejection)
    reach = min(max(0.4, 2 * max(1 - one.kept for one in ways.values())), 1)
    figures = []
    for label, name in strangers[1:] or strangers:
        figure = Figure((4.8, 3.3), layout="constrained")
        ax = figure.subplots()
        for way, rates in ways.items():
            title, color, dashes, marker = _LOOKS[way]
            curve, layer = rejection.curves[way], 3 + (way == "with_universum")
            ax.plot(1 - curve["kept"], curve[name], color=color, ls=dashes, zorder=layer)
            point = 1 - rates.kept, getattr(rates, name)
            ax.plot(
                *point,
                color=color,
                ls=dashes,
                marker=marker,
                mec="white",
                ms=8,
                label=title,
                zorder=layer + 2,
                clip_on=False,
            )
        ax.axvline(rejection.reject_rate, color="#c3cad3", lw=1, label="The rate asked for")
        ax.set(xlim=(0, reach), xlabel="Known rows turned away", ylabel="Let through")
        ax.set_ylim(0, min(max(ax.get_ylim()[1], 0.05), 1))
        ax.set_title(label.removesuffix(" let through"))
        for axis in (ax.xaxis, ax.yaxis):
            axis.get_major_locator().set_params(steps=[1, 2, 5, 10], nbins=5)  # type: ignore[call-arg]
            axis.set_major_formatter(PercentFormatter(1, decimals=0))
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(frameon=False, fontsize=9, loc="upper right")
        figures.append(figure)
    return figures


def _ways(rejection: Rejection) -> dict[str, Rates]:
    return {way: getattr(rejection, way) for way in _TITLES if getattr(rejection, way) is not None}


def _strangers(rejection: Rejection) -> list[tuple[str, str]]:
    """The sets of strangers worth showing: the label, and the field of `Rates`."""
    every = "Strangers let through", "let_through"
    seen = "Kinds in the Universum let through", "let_through_seen"
    unseen = "Kinds never seen let through", "let_through_unseen"
    if rejection.n_seen and rejection.n_unseen:
        return [every, seen, unseen]
    return [every] if rejection.n_outside else []
