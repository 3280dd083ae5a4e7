"""Learning curves."""

from pathlib import Path

from matplotlib.figure import Figure

from reproductions.tables import Estimate, Measured

_STYLES = [("#1A1A1A", "o"), ("#0072B2", "s"), ("#D55E00", "^"), ("#009E73", "D"), ("#CC79A7", "v")]


def draw(measured: Measured, setting: str, path: Path) -> None:
    """The published errors beside ours, on one scale."""
    curves: dict[str, dict[int | str, tuple[float, Estimate]]] = {"plain SVM": {}}
    for line, errors in measured:
        curves["plain SVM"][line.setting] = line.published_svm, Estimate.of(errors.svm)
        curves.setdefault(line.universum, {})[line.setting] = line.published, Estimate.of(errors.usvm)
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True, sharey=True)
    for (name, points), (color, marker) in zip(curves.items(), _STYLES, strict=False):
        published, ours = zip(*points.values(), strict=True)
        style = {"color": color, "marker": marker, "markersize": 4, "label": name}
        if name == "plain SVM":  # in sight also under a Universum that changes nothing
            style |= {"linestyle": "dashed", "zorder": 3}
        left.plot(list(points), published, **style)
        right.errorbar(list(points), *zip(*ours, strict=True), capsize=2, **style)
    left.set(title="Published", xlabel=setting, ylabel="test error (%)", xscale="log")
    right.set(title="Ours, with standard errors", xlabel=setting)
    left.set_xticks(list(curves["plain SVM"]), map(str, curves["plain SVM"]))
    left.minorticks_off()
    figure.legend(*left.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(path, dpi=110)
