"""The U-SVM by other libraries: a weighted SVR on X, U and U again solves it exactly."""

from importlib.util import find_spec

import numpy as np
import scipy.sparse as sp
from sklearn import svm
from sklearn.metrics.pairwise import pairwise_kernels

from tests.reference import dense

TUBE = 10.0  # the SVR's epsilon: wide enough that only one side of its tube is ever reached
CACHE = 4000  # MB
CS = [0.01, 0.1, 1, 10, 100, 1000]
GAMMAS = [2.0**k for k in range(-8, 5, 2)]
RATIOS = [0.01, 0.03, 0.1, 0.3, 1, 3, 10]
EPSILONS = [0, 0.02, 0.05, 0.1, 0.2]


def libraries():
    """By name, a module with SVC and SVR, and the precision to give it."""
    found = {"scikit-learn": (svm, np.float64)}
    if find_spec("sklearnex"):
        import sklearnex.svm

        found["intelex"] = sklearnex.svm, np.float32
    return found


def regression(X, signs, U, C, cost, epsilon):
    """The rows, targets and weights of the equivalent SVR."""
    m = U.shape[0]
    rows = sp.vstack([X, U, U], format="csr") if sp.issparse(X) else np.vstack([X, U, U])
    sides = np.concatenate([signs, np.ones(m), -np.ones(m)])
    margins = np.concatenate([np.ones(len(signs)), np.full(2 * m, -epsilon)])
    return rows, sides * (margins + TUBE), np.concatenate([np.full(len(signs), C), np.full(2 * m, cost)])


def fit(module, X, signs, U, C, cost, epsilon, **kernel):
    if not U.shape[0]:
        return module.SVC(C=C, cache_size=CACHE, **kernel).fit(X, signs)
    model = module.SVR(C=1, epsilon=TUBE, cache_size=CACHE, **kernel)
    return model.fit(*regression(X, signs, U, C, cost, epsilon))


def published_search(module, X, signs, U, X_val, signs_val, kernel):
    """The manual's fits and validations. Returns the chosen U-SVM, and its C, C_universum and epsilon."""

    def trial(universum, costs, **gamma):
        model = fit(module, X, signs, universum, *costs, kernel=kernel, **gamma)
        return np.mean((model.predict(X_val) > 0) != (signs_val > 0)), model, costs, gamma

    def best(trials):
        return min(trials, key=lambda result: result[0])

    gammas = [{"gamma": gamma} for gamma in GAMMAS] if kernel == "rbf" else [{}]
    _, _, (C, _, _), gamma = best(trial(U[:0], (C, 0, 0), **gamma) for C in CS for gamma in gammas)
    return best(trial(U, (C, C * r, e), **gamma) for r in RATIOS for e in EPSILONS)[1:3]


def objective(model, X, signs, U, C, cost, epsilon):
    """The primal objective of any library's model, in float64, from its fitted attributes alone."""
    if model.kernel == "linear" if hasattr(model, "kernel") else True:
        w = dense(model.coef_).ravel()
        norm, values = w @ w, lambda rows: rows @ w
    else:
        support, beta = model.support_vectors_.astype(float), dense(model.dual_coef_).ravel()

        def values(rows):
            blocks = (rows[start : start + 2000].astype(float) for start in range(0, rows.shape[0], 2000))
            return np.concatenate(
                [[], *(pairwise_kernels(b, support, "rbf", gamma=model.gamma) @ beta for b in blocks)]
            )

        norm = beta @ values(support)
    b = float(np.ravel(model.intercept_)[0])
    hinge, tube = np.maximum(1 - signs * (values(X) + b), 0), np.maximum(np.abs(values(U) + b) - epsilon, 0)
    return 0.5 * norm + C * hinge.sum() + cost * tube.sum()
