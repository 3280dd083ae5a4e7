"""The default search on ordinary tables, beside what a user would reach for instead."""

import warnings

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from benchmarks.common import duration, heading, row, timed
from benchmarks.table_tasks import REPORTED, SIZES, draw, table
from usvm import UniversumSVCCV


def in_numbers():
    return make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )


def search(X, seed):
    return UniversumSVCCV(universum="auto", preprocessor="auto", random_state=seed)


def catboost(X, seed):
    from catboost import CatBoostClassifier  # needs the extra `benchmark`

    words = list(X.select_dtypes(exclude="number"))
    return make_pipeline(
        FunctionTransformer(
            lambda rows: rows.astype(dict.fromkeys(words, object)).fillna(dict.fromkeys(words, "?"))
        ),
        CatBoostClassifier(cat_features=words, random_seed=seed, verbose=False, allow_writing_files=False),
    )


def forest(X, seed):
    return make_pipeline(in_numbers(), RandomForestClassifier(random_state=seed))


def tuned_svc(X, seed):
    """The table is encoded once, outside the folds, which is the quick way."""
    width = in_numbers().fit_transform(X).shape[1]
    grid = {"svc__C": [0.1, 1, 10, 100], "svc__gamma": np.array([0.01, 0.1, 0.3, 1, 3]) / width}
    return make_pipeline(in_numbers(), GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid))


MODELS = {"usvm": search, "CatBoost": catboost, "forest": forest, "`SVC`": tuned_svc}


def measure(make, name, size, seed):
    """The test error in per cent, the log loss where there are probabilities, and the seconds of the fit."""
    (X, y), (X_test, y_test) = draw(*table(name), size, seed)
    with warnings.catch_warnings(action="ignore"):  # of rare classes and empty columns
        model = make(X, seed)
        seconds, _ = timed(lambda: model.fit(X, y), 1)
        error, loss = 100 * np.mean(np.ravel(model.predict(X_test)) != y_test), np.nan
        if hasattr(model, "predict_proba"):
            # A forest's certain mistake would otherwise cost without bound.
            probabilities = np.maximum(model.predict_proba(X_test), 1e-4)
            loss = log_loss(y_test, probabilities / probabilities.sum(axis=1)[:, None], labels=np.unique(y))
    return error, loss, seconds


def run(options):
    left_out = {"all": [], "quick": ["CatBoost"], "none": list(MODELS)[1:]}[options.rivals]
    models = {name: make for name, make in MODELS.items() if name not in left_out}
    measure(search, "iris", 80, 0)  # loads the code
    for size in SIZES:
        heading(f"up to {size} rows", *models)
        means = []
        for name in (name for name in REPORTED if options.only in name and name not in options.skip):
            draws = [
                [measure(one, name, size, seed) for one in models.values()] for seed in range(options.draws)
            ]
            means.append(np.mean(draws, axis=0))
            row(name, *(f"{error:.1f}" for error in means[-1][:, 0]))
        errors, losses, seconds = np.mean(means, axis=0).T
        row("**mean error**", *(f"{error:.2f}" for error in errors))
        row("**log loss**", *("" if np.isnan(loss) else f"{loss:.3f}" for loss in losses))
        row("**time**", *map(duration, seconds))
        print()
