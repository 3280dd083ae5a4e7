"""The tables of a comparison: as cells of text for a terminal or a page, and as numbers for a paper."""

from typing import Any

import numpy as np
import pandas as pd

from usvm._compare.outcome import MODELS, Outcome, errors_by_class, metrics_of
from usvm._compare.rejection import Rates, Rejection
from usvm._compare.report.sentences import (
    classifying_model,
    extra_data,
    is_weighted,
    kept_plain,
    points,
    shows_usvm,
)
from usvm._compare.report.text_table import TextTable
from usvm._compare.result import Comparison
from usvm._compare.rivals import TITLES

SYMBOLS = {
    "kernel": "Kernel",
    "loss": "Loss",
    "multi_class": "Multi-class method",
    "n_landmarks": "Landmarks",
    "C": "C",
    "gamma": "γ",
    "degree": "Degree",
    "coef0": "coef0",
    "universum_loss": "Universum loss",
    "C_universum": "C*",
    "C_unlabelled": "C for unlabelled rows",
    "ratio": "C*/C",
    "epsilon": "ε",
}
ORIGINS = {"supplied": "your rows", "generated": "generated rows", "both": "your rows and generated ones"}
PAPER_FILES = "roc.pdf", "precision-recall.pdf", "calibration.pdf", "table.csv"
MOST_CLASSES = 10  # the most classes that a table lists
_HEADER = 60  # the most characters, in total, of a confusion matrix's column labels
_PLACES = 3  # example locations in each row of the pile's table
_NOTHING = "–"


def outcomes(result: Comparison) -> dict[str, Outcome]:
    """The models worth showing: the U-SVM too, if it is compared and differs from the SVM in some split."""
    if shows_usvm(result) and not kept_plain(result):
        return {"svm": result.svm, "usvm": result.usvm}
    return {"svm": result.svm}


def scores(result: Comparison) -> TextTable:
    return _side_by_side("", [_scores(result, outcome) for outcome in outcomes(result).values()])


def _scores(result: Comparison, outcome: Outcome) -> dict[str, str]:
    titles = {
        "weighted_error": (result.metric.capitalize(), ".2%"),
        "test_error": ("Test error", ".2%"),
        "balanced_accuracy": ("Balanced accuracy", ".1%"),
        "roc_auc": ("AUC", ".3f"),
        "sensitivity": (f"Sensitivity\n(for “{result.settings['positive']}”)", ".1%"),
        "specificity": ("Specificity", ".1%"),
    }
    cells = {}
    for name, (value, *ends) in _measures(result, outcome).items():
        title, form = titles[name]
        cells[title] = f"{value:{form}}\n({' to '.join(format(end, form).rstrip('%') for end in ends)})"
    return cells


def _measures(result: Comparison, outcome: Outcome) -> dict[str, tuple[float, ...]]:
    """Map each metric's JSON key to (value, low, high). The metrics that the user targeted come first."""
    values = vars(outcome) | metrics_of(outcome)
    errors = ["test_error", "balanced_accuracy", "roc_auc"]
    if is_weighted(result):
        errors.insert(0, "weighted_error")
    rates = ["sensitivity", "specificity"]
    names = rates + errors if result.settings["sensitivity"] else errors + rates
    return {
        name: (values[name], *values["intervals"][name]) for name in names if values.get(name) is not None
    }


def class_errors(result: Comparison) -> TextTable:
    """Tabulate each class's test error. With many classes, list the recommended model's worst."""
    errors = {model: errors_by_class(metrics_of(outcome)) for model, outcome in outcomes(result).items()}
    labels = list(errors["svm"])
    title = "Test error by class"
    if len(labels) > MOST_CLASSES:
        labels = sorted(labels, key=lambda label: -errors[classifying_model(result)][label])[:MOST_CLASSES]
        title = f"Test error in the {MOST_CLASSES} hardest classes"
    return _side_by_side(title, [{label: f"{own[label]:.1%}" for label in labels} for own in errors.values()])


def has_matrix(result: Comparison) -> bool:
    """Whether the classes are few enough, and their names short enough, to head a column each."""
    labels = metrics_of(result.svm)["labels"]
    return len(labels) == 2 or (len(labels) <= MOST_CLASSES and sum(map(len, labels)) <= _HEADER)


def confusion(result: Comparison, model: str) -> TextTable:
    """Tabulate the confusion matrix or, if it is too wide, the most common mistakes."""
    metrics = metrics_of(outcomes(result)[model])
    labels, counts = metrics["labels"], np.array(metrics["confusion"])
    if has_matrix(result):
        rows = [(label, *(f"{count:,}" for count in row)) for label, row in zip(labels, counts, strict=True)]
        return TextTable((f"True ↓  {MODELS[model]} predicts →", *labels), rows)
    np.fill_diagonal(counts, 0)
    largest = np.argsort(-counts, axis=None, kind="stable")[: min(MOST_CLASSES, np.count_nonzero(counts))]
    pairs = [divmod(int(cell), len(labels)) for cell in largest]
    rows = [(f"{labels[true]} → {labels[said]}", f"{counts[true, said]:,}") for true, said in pairs]
    return TextTable((f"{MODELS[model]}’s commonest mistakes (true → predicted)", "Count"), rows)


def parameters(result: Comparison) -> TextTable:
    """Tabulate the parameters of the first draw's models."""
    first = result.draws[0]
    columns = [_parameters(first.svm)]
    if first.usvm != first.svm:
        columns.append(_parameters(first.usvm))
    scaled = result.search.cv_results_["scaled"]
    if scaled.any():
        trials = result.search.svm_index_, result.search.best_index_
        columns = [
            cells if cells["Kernel"] == "adaptive" else {"Standardised": value_text(scaled[i])} | cells
            for i, cells in zip(trials, columns, strict=False)
        ]
    return _side_by_side("First split" if len(result.draws) > 1 else "", columns)


def _parameters(outcome: Outcome) -> dict[str, str]:
    params = outcome.params
    unused = () if params["universum"] else ("universum_loss", "C_universum", "epsilon")
    cells = {
        symbol: value_text(params[name])
        for name, symbol in SYMBOLS.items()
        if params.get(name) is not None and name not in unused
    }
    # With any loss but the hinge, every labelled row is a support vector.
    if params.get("loss", "hinge") == "hinge":
        cells["Support vectors, labelled"] = f"{outcome.n_support:,.0f}"
    if params["universum"]:
        cells["Support vectors, Universum"] = f"{outcome.n_universum_support:,.0f}"
        cells["Universum"] = params["universum"]
    return cells | {"Training error": f"{outcome.train_error:.2%}"}


def universums(result: Comparison) -> TextTable:
    """Tabulate each Universum's U-SVM over all splits, and how often the search chose that Universum."""
    n_draws = len(result.draws)

    def chosen(count: int) -> str:
        return f"{count} of {n_draws}" if n_draws > 1 else value_text(bool(count))

    rows = [
        (
            name,
            f"{effect['test_error']:.2%}",
            _change(effect["difference"], effect["interval"]),
            chosen(effect["n_chosen"]),
        )
        for name, effect in result.universums.items()
    ]
    n_plain = n_draws - sum(effect["n_chosen"] for effect in result.universums.values())
    rows.append(("No Universum", f"{result.svm.test_error:.2%}", "", chosen(n_plain)))
    return TextTable(("Universum", "Test error", "Error minus SVM’s", "Chosen"), rows)


def rivals(result: Comparison) -> TextTable:
    formats = (
        {"sensitivity": ".1%", "specificity": ".1%"}
        if result.settings["sensitivity"]
        else {"test_error": ".2%"}
    )
    rows = []
    for name, rival in (result.rivals or {}).items():
        values = [
            _NOTHING if rival.get(key) is None else format(rival.get(key), formats[key]) for key in formats
        ]
        title = TITLES[name].capitalize() if name in TITLES else name
        rows.append((title, *values, _change(rival["difference"], rival["interval"])))
    against = f"Error minus {MODELS[classifying_model(result)]}’s"
    if is_weighted(result):
        against += ",\ncost-weighted"
    titles = [key.replace("_", " ").capitalize() for key in formats]
    return TextTable(("Baseline", *titles, against), rows)


def rejection(result: Comparison) -> TextTable:
    assert result.rejection is not None
    methods = rejection_methods(result)
    titles = [title for title, _ in methods.values()] if len(methods) > 1 else ["No Universum"]
    lines = {"kept": "Known rows accepted", "accuracy": "Known rows accepted and correct"}
    for name, strangers in sets_of_strangers(result.rejection).items():
        lines[name] = f"{strangers} accepted"
    rows = [
        [label, *(f"{getattr(rates, name):.1%}" for _, rates in methods.values())]
        for name, label in lines.items()
    ]
    return TextTable(["", *titles], rows)


def rejection_methods(result: Comparison) -> dict[str, tuple[str, Rates]]:
    """Return the title and the rates of each rejection method that was tried."""
    titles = {
        "with_universum": f"With {extra_data(result).replace('the ', '')}",
        "without_universum": "Without",
        "other_class": "“Other” class",
    }
    return {
        method: (title, rates)
        for method, title in titles.items()
        if (rates := getattr(result.rejection, method))
    }


def sets_of_strangers(found: Rejection) -> dict[str, str]:
    """Return the titles of the sets of strangers to show, keyed by their fields in `Rates`."""
    titles = {"let_through": "Strangers"} if found.n_outside else {}
    if found.n_seen and found.n_unseen:
        titles |= {
            "let_through_seen": "Strangers of seen kinds",
            "let_through_unseen": "Strangers of new kinds",
        }
    return titles


def pile(result: Comparison) -> TextTable:
    """Tabulate how many pile rows the first draw assigned to each class and to strangers, with examples."""
    found = result.evidence[0].pile
    assert found is not None
    labels, sizes = np.unique(found.labels[found.is_known], return_counts=True)
    largest = labels[np.argsort(-sizes, kind="stable")[:MOST_CLASSES]]
    kinds = [(f"“{label}”", found.is_known & (found.labels == label)) for label in largest]
    kinds += [
        ("Another class", found.is_known & ~np.isin(found.labels, largest)),
        ("Strangers", ~found.is_known),
    ]
    rows = [
        (name, f"{own.sum():,}", ", ".join(map(found.rows.place, np.flatnonzero(own)[:_PLACES])))
        for name, own in kinds
        if own.any()
    ]
    return TextTable(("Looks like", "Distinct rows", "Examples"), rows)


def for_paper(result: Comparison) -> pd.DataFrame:
    """Return a row for each model and metric, with its value as a fraction and any confidence interval."""
    rows: list[tuple[Any, ...]] = []
    for model, outcome in outcomes(result).items():
        rows += [(MODELS[model], name, *numbers) for name, numbers in _measures(result, outcome).items()]
    if len(outcomes(result)) > 1:
        rows.append(("U-SVM", "difference_from_svm", result.difference, *result.interval))
    for name, rival in (result.rivals or {}).items():
        title = TITLES.get(name, name).removeprefix("a ")
        own = [key for key in ("sensitivity", "specificity", "test_error") if rival.get(key) is not None]
        rows += [(title, key, rival.get(key), "", "") for key in own]
        rows.append((title, "difference_from_recommended", rival["difference"], *rival["interval"]))
    if result.rejection is not None:
        for model, method in ("SVM", "without_universum"), ("U-SVM", "with_universum"):
            for name, interval in result.rejection.intervals.get(method, {}).items():
                rows.append((model, name, getattr(getattr(result.rejection, method), name), *interval))
    return pd.DataFrame(rows, columns=["model", "measure", "value", "low", "high"])


def value_text(value: Any) -> str:
    """Format a parameter. A float gets four significant digits, as in 12350 rather than 1.235e+04."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return f"{float(f'{value:.4g}'):g}" if isinstance(value, float) else str(value).replace("_", "-")


def _change(difference: float, interval: list[float]) -> str:
    return f"{points(difference)}\n({' to '.join(map(points, interval))})"


def _side_by_side(title: str, columns: list[dict[str, str]]) -> TextTable:
    names = dict.fromkeys(name for column in reversed(columns) for name in column)
    rows = [(name, *(column.get(name, _NOTHING) for column in columns)) for name in names]
    return TextTable((title, *list(MODELS.values())[: len(columns)]), rows)
