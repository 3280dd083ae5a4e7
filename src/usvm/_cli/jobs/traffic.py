"""What ``usvm train`` prints about rejection: the threshold, its trade-off, and the pile's class counts."""

from collections import Counter
from typing import Any

from usvm._cli.jobs.data import Inputs
from usvm._compare.report.text_table import TextTable, aligned
from usvm._learn.rejector_fit import thinned
from usvm._learn.task.task import Task
from usvm._learn.train import Trained, pile_counts
from usvm._model.model import Answers
from usvm._runtime.errors import counted, quoted

_ANSWERED_ROWS = 20_000  # the most rows of the pile to predict; a larger pile is sampled
_LOSING, _LISTED = 3, 20  # how many often-rejected classes to name, and how many labels to tabulate


def of_rejection(trained: Trained, data: Inputs) -> dict[str, Any] | None:
    """Return the value of ``rejection`` in the JSON output."""
    rejection, traffic = trained.model.rule.rejection, trained.traffic
    if rejection is None or traffic is None:
        return None
    trade_off = trained.trade_off()
    return {
        "reject_rate": rejection.rate,
        "interval": list(rejection.interval),
        "basis": traffic.known.basis,
        "threshold": rejection.threshold,
        "unknown": rejection.unknown,
        "n_universum": sum(map(len, thinned(data.prepared, data.flags.seed).pools)),
        "n_validation": data.prepared.task.n_validation,
        "class_rates": traffic.known.lost_by_class(rejection.threshold),
        "trade_off": None if trade_off is None else trade_off.to_dict("records"),
    }


def of_pile(trained: Trained, data: Inputs) -> dict[str, Any] | None:
    """Return the value of ``unlabelled`` in the JSON output."""
    model, prepared, search = trained.model, data.prepared, trained.search
    if (pile := prepared.given_pile) is None:
        return None
    sample = pile.sample(_ANSWERED_ROWS, seed=0)
    answered = Counter(Answers(model, trained.encoding(sample).X).labels.tolist())
    counts = {
        answer: {"n_rows": round(answered[answer] * len(pile) / len(sample))} for answer in model.answers
    }
    share = search.pile_share if search else model.rejector and model.rejector.pile_share
    found: dict[str, Any] = {"share": share, "n_rows": len(pile)}
    if (table := pile_counts(trained, prepared)) is not None:
        found["share"] = float(1 - table["estimate"].iloc[-1] / len(pile))
        rounded = table.to_numpy().round().astype(int).tolist()
        for answer, (estimate, *interval) in zip(table.index.tolist(), rounded, strict=True):
            counts[answer] = counts.get(answer, {"n_rows": 0}) | {"estimate": estimate, "interval": interval}
    return found | {"counts": {str(answer): own for answer, own in counts.items()}}


def on_rejection(rejection: dict[str, Any], is_auto: bool, task: Task) -> list[str]:
    has_pile = task.pile is not None
    rate, rates, count = rejection["reject_rate"], rejection["class_rates"], rejection["n_universum"]
    aim = f"This threshold is set to reject {100 * rate:g}% of the rows of your classes."
    if is_auto:
        aim = (
            "This threshold is set to give the fewest mistakes, and rejects about "
            f"{rate:.0%} of the rows of your classes."
        )
    lines = [
        "",
        f"A row that scores below {rejection['threshold']:.4g} is rejected and labelled "
        f"{quoted(rejection['unknown'])}. {aim} {_on_real_rate(rejection, has_pile)}",
    ]
    most = [f"{quoted(name)} {own:.0%}" for name, own in rates.items() if own > rate]
    if most and len(rates) > 1:
        lines.append(
            f"The classes with the highest reject rates on held-out rows: {', '.join(most[:_LOSING])}."
        )
    sources = (["the pile"] if has_pile else []) + ([counted(count, "Universum row")] if count else [])
    if sources:
        lines.append(f"The model used {' and '.join(sources)} to learn what to reject.")
    elif not task.pools:
        lines.append(
            "To reject more strangers (rows of no class), give some examples of them with --universum, or "
            "unlabelled rows with --unlabelled."
        )
    return lines + _trade_off(rejection, task)


def _on_real_rate(rejection: dict[str, Any], has_pile: bool) -> str:
    low, high = rejection["interval"]
    interval = f"the actual reject rate is {low:.1%} to {high:.1%} (95% confidence interval)."
    if rejection["basis"] == "validation":
        return f"Based on {counted(rejection['n_validation'], 'validation row')} of your classes, {interval}"
    if rejection["basis"] == "labelled":
        return f"If new data resembles the labelled rows, {interval}"
    if not has_pile:
        return "The actual reject rate cannot be estimated, since no labelled row was sampled at random."
    return (
        "The unlabelled rows score lower than the labelled rows: either the two sets differ, or few "
        "unlabelled rows belong to your classes. The threshold partly compensates for this, but the actual "
        "reject rate cannot be estimated from these rows."
    )


def _trade_off(rejection: dict[str, Any], task: Task) -> list[str]:
    if rejection["trade_off"] is None:
        return []
    key, heading = "let_through", "Strangers accepted"
    source = "Known rows belong to your classes, and strangers do not. The share of strangers accepted "
    if task.n_validation_strangers:
        source += f"is estimated from the {counted(task.n_validation_strangers, 'stranger')} among the "
        source += "validation rows, and from the pile." if task.pile else "validation rows."
    elif key in rejection["trade_off"][0]:
        source += "is estimated from the Universum. Strangers of other kinds may be accepted more often."
    else:
        key, heading = "traffic_rejected", "All new rows rejected"
        source += "is unknown until some are labelled, so the table counts both kinds of row together."
    rows = [
        (
            f"{row['reject_rate']:.0%}",
            f"{row[key]:.0%}",
            f"{row['threshold']:.4g}",
            "this model" if row["threshold"] == rejection["threshold"] else "",
        )
        for row in rejection["trade_off"]
    ]
    lost = "Reject rate" if rejection["basis"] == "guess" else "Known rows rejected"
    return [
        "",
        *aligned(TextTable([lost, heading, "Threshold", ""], rows)).split("\n"),
        f"{source} To use another rate without retraining, give it to 'usvm predict --reject-rate'.",
    ]


def on_counts(pile: dict[str, Any], unknown: Any, task: Task) -> list[str]:
    """Describe the pile's class counts, if the model rejects rows or validation rows corrected the counts."""
    counts, size = pile["counts"], pile["n_rows"]
    is_corrected = all("estimate" in own for own in counts.values())
    if unknown is None and not is_corrected:
        return []
    lines, about = [""], "about " if size > _ANSWERED_ROWS else ""
    if unknown is None:
        lines.append("The model gives every row a class, though some rows of the pile belong to none.")
        *classes, strangers = counts
        counts = {name: counts[name] for name in classes} | {"(no class)": counts[strangers]}
    else:
        away = counts[str(unknown)]["n_rows"]
        lines.append(
            f"The model rejects {away / size:.0%} of the pile: {about}{away:,} of {counted(size, 'row')}."
        )
    largest = sorted(counts, key=lambda answer: -counts[answer]["n_rows"])[:_LISTED]
    rows = [[answer, f"{counts[answer]['n_rows']:,}"] for answer in largest]
    header = ["Predicted", "Rows of the pile"]
    if is_corrected:
        header += ["Estimated true count", "95% confidence interval"]
        for row in rows:
            row += [f"{counts[row[0]]['estimate']:,}", "{:,} to {:,}".format(*counts[row[0]]["interval"])]
    lines += ["", *aligned(TextTable(header, rows)).split("\n")]
    if len(counts) > _LISTED:
        lines.append(f"Use --json to see the other {counted(len(counts) - _LISTED, 'label')}.")
    if not is_corrected and task.n_validation and task.pile:
        lines.append(
            "The true counts are not estimated: the pile seems to have strangers, but the validation rows "
            "have none."
        )
    elif not is_corrected:
        lines.append(
            "These counts are the model's predictions, including its mistakes. To set the threshold reliably "
            "and estimate the true counts, label 50 random rows of the pile, including any strangers. "
            "'usvm suggest -n 50 --random-share 1' chooses the rows."
        )
    return lines
