"""Each command's job as a script, with usvm and with scikit-learn alone.

    python command_scripts.py usvm|sklearn JOB ENCODER LABELLED PILE

A script imports only what it uses, since its whole process is timed.
"""

import sys
from pathlib import Path

import pandas as pd


def read(name):
    """The rows, and any labels. Texts and the paths of images come as a list."""
    if Path(name).is_dir():
        paths = sorted(Path(name).rglob("*.png"))
        return list(map(str, paths)), [path.parent.name for path in paths]
    table = pd.read_csv(name)
    labels = table.pop("label") if "label" in table else None
    return list(table.text) if "text" in table else table, labels


def with_usvm(job, encoder, labelled, pile):
    import usvm

    if job == "predict":
        return usvm.load("model.usvm").predict(read(pile)[0])
    X, y = read(labelled)
    preprocessor = usvm.encoders.TextEncoder(encoder) if encoder == "tfidf" else "auto"
    search = usvm.UniversumSVCCV(universum="auto", preprocessor=preprocessor, random_state=0)
    if job == "train":
        return usvm.save(search.fit(X, y), "python.usvm")
    if job == "compare":
        return usvm.compare(X, y, estimator=search, rivals=True)
    if job == "check":
        return usvm.check_labels(X, y, preprocessor=preprocessor)
    if job == "pile":
        model = usvm.OpenSetClassifier(search, reject_rate=0.1)
        return usvm.save(model.fit(X, y, X_unlabelled=read(pile)[0]), "python.usvm")
    return getattr(usvm, job)(X, y, read(pile)[0], preprocessor=preprocessor)


def features(X, encoder):
    """What needs no fitting: pixels, or embeddings."""
    if encoder == "pixels":
        import numpy as np
        from PIL import Image

        return np.array([np.ravel(Image.open(path)) / 255 for path in X])
    if encoder == "auto":
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", local_files_only=True).encode(X)
    return X


def tuned_pipeline(encoder):
    """An `SVC` with 20 settings for tables and pixels; logistic regression for texts. Each has five folds."""
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline, make_union

    if encoder in ("tfidf", "auto"):
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.linear_model import LogisticRegression

        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        front = make_union(words, characters) if encoder == "tfidf" else "passthrough"
        return make_pipeline(front, GridSearchCV(LogisticRegression(max_iter=1000), {"C": [100]}))
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.preprocessing import OneHotEncoder, StandardScaler
    from sklearn.svm import SVC

    categories = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")
    columns = make_column_transformer(categories, remainder=StandardScaler())
    grid = {"C": [0.1, 1, 10, 100, 1000], "gamma": [0.001, 0.01, 0.1, 1]}
    return make_pipeline("passthrough" if encoder == "pixels" else columns, GridSearchCV(SVC(), grid))


def with_sklearn(job, encoder, labelled, pile):
    import joblib

    if job == "predict":
        answers = joblib.load("model.joblib").predict(features(read(pile)[0], encoder))
        return pd.Series(answers).to_csv("script.csv")
    from sklearn.model_selection import cross_val_predict, cross_val_score

    X, y = read(labelled)
    X, model = features(X, encoder), tuned_pipeline(encoder)
    search = model[-1]
    if job == "train":
        return joblib.dump(model.fit(X, y), "model.joblib")
    if job in ("compare", "check"):
        X = model[:-1].fit_transform(X)
        fitted = search.estimator.set_params(C=100) if encoder in ("tfidf", "auto") else search
        if job == "compare":
            return cross_val_score(fitted, X, y)
        fitted = search.fit(X, y).best_estimator_ if fitted is search else fitted
        return cross_val_predict(fitted, X, y, method="decision_function")
    rows = model.fit(X, y)[:-1].transform(features(read(pile)[0], encoder))
    least_sure_first = abs(search.decision_function(rows)).reshape(rows.shape[0], -1).max(axis=1).argsort()
    if job == "discover":
        from sklearn.cluster import KMeans

        return KMeans(10, random_state=0).fit(rows[least_sure_first[: rows.shape[0] // 2]])
    return least_sure_first


if __name__ == "__main__":
    {"usvm": with_usvm, "sklearn": with_sklearn}[sys.argv[1]](*sys.argv[2:])
