"""The sentences of the report that depend on what was found."""

from usvm._comparison.result import Result
from usvm._report.table import choices


def choice(result: Result) -> str:
    """Which Universum the search chose, how often, and whose rows those are."""
    total = len(result.draws)
    # The table's typical choice comes first among equals.
    counts = sorted(
        choices(result).items(), key=lambda item: (-item[1], item[0] != result.usvm.params["universum"])
    )
    parts = [
        ("no Universum" if name is None else f"“{name}” ({origin(result, name)})")
        + (f" in {count}" if total > 1 else "")
        for name, count in counts
    ]
    if total > 1:
        parts[0] += f" of {total} draws"
    return f"The search chose {'; '.join(parts)}."


def origin(result: Result, name: str) -> str:
    """A candidate's name joins those of its sets of real rows and of its generators with " + "."""
    supplied = {part for pool in result.settings["universum_rows"] for part in pool.split(" + ")}
    real = [part in supplied for part in name.split(" + ")]
    if all(real):
        return "your rows"
    return "your rows and generated ones" if any(real) else "generated rows" + ", not yours" * bool(supplied)


def design(result: Result) -> str:
    """Which rows trained, tuned and tested."""
    settings, total = result.settings, len(result.draws)
    tuned = f"on {settings['n_val']:,} others" if settings["n_val"] else "by cross-validation"
    tested = {
        "given": f"the {settings['n_test']:,} rows of the test set",
        "drawn": f"the remaining {settings['n_test']:,}",
        "outer cross-validation": f"the rest of the {settings['n_rows']:,}, by outer cross-validation",
    }[settings["test"]]
    return (
        f"{f'In each of {total} draws both' if total > 1 else 'Both'} models were trained on "
        f"{settings['n_train']:,} rows, tuned by the same rule {tuned}, and tested on {tested}."
    )


def forecast(result: Result) -> str:
    """How the diagnosis stands to the measured answer."""
    name, universums = result._projections.universum, result.diagnosis.universums
    subject = f"From “{name}” it" if len(universums) > 1 else "It"
    trust = "The conditions are rules of thumb: go by the test."
    if not universums[name].promising:
        found = f"yet the test found one. {trust}" if result.helped else "and the test showed no clear one."
        return f"{subject} expected no gain, {found}"
    if result.helped:
        return f"{subject} expected a gain, and the test found one."
    if result.difference and result.interval[0] < 0:
        return f"{subject} expected a gain, which the test neither confirms nor rules out."
    return f"{subject} expected a gain, but the test found none. {trust}"


def python_call(result: Result) -> str:
    """The call to `compare` that repeats the run, with the usual names standing for the data."""
    settings = result.settings
    data = ["X_universum"] * bool(settings["universum_rows"])
    data += ["X_val", "y_val"] * bool(settings["n_val"] and settings["val_size"] is None)
    data += ["X_test", "y_test"] * (settings["test"] == "given") + ["groups"] * settings["grouped"]
    options = "estimator", "train_size", "val_size", "repeats", "random_state"
    arguments = [f"{name}={name}" for name in data]
    arguments += [f"{name}={settings[name]}" for name in options if settings[name] is not None]
    return "compare(\n    X, y,\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"
