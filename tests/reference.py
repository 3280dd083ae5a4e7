"""Answers that owe nothing to usvm's solver: Clarabel given the primal, and the optimality conditions."""

import clarabel
import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist


def dense(X):
    return X.toarray() if sp.issparse(X) else np.asarray(X, dtype=float)


def kernel_matrix(A, B, kernel="rbf", gamma=1.0, degree=3, coef0=0.0):
    A, B = dense(A), dense(B)
    if kernel == "rbf":
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    if kernel == "linear":
        return A @ B.T
    inner = gamma * (A @ B.T) + coef0
    return inner**degree if kernel == "poly" else np.tanh(inner)


def feature_map(K):
    """Rows Φ with ΦΦᵀ = K."""
    values, vectors = np.linalg.eigh(K)
    keep = values > 1e-13 * values.max()
    return vectors[:, keep] * np.sqrt(values[keep])


def quadratic_program(P, q, A, b, *, equalities=0, accuracy=1e-11):
    """Minimise ½xᵀPx + qᵀx subject to Ax ≤ b, of which the first rows hold with equality."""
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = accuracy
    cones = [clarabel.ZeroConeT(equalities), clarabel.NonnegativeConeT(len(b) - equalities)]
    result = clarabel.DefaultSolver(sp.triu(P, format="csc"), q, sp.csc_matrix(A), b, cones, settings).solve()
    return np.array(result.x), result.obj_val


def primal(X, signs, costs, U, cost, epsilon, *, squared=False, intercept=True, accuracy=1e-11):
    """w, b and the objective of the linear U-SVM."""
    (n, d), m = X.shape, len(U)
    X, U = (np.column_stack([rows, np.full(len(rows), float(intercept))]) for rows in (X, U))
    slack = np.full(m, 2.0 * cost if squared else 0.0)
    P = sp.diags(np.concatenate([np.ones(d), [0.0 if intercept else 1.0], np.zeros(n), slack]))
    q = np.concatenate([np.zeros(d + 1), np.broadcast_to(costs, n), np.full(m, 0.0 if squared else cost)])
    slacks = -sp.eye(n + m, format="csr")
    A = sp.bmat([[-signs[:, None] * X, slacks[:n]], [U, slacks[n:]], [-U, slacks[n:]], [None, slacks]])
    b = np.concatenate([-np.ones(n), np.full(2 * m, 0.0 if squared else epsilon), np.zeros(n + m)])
    x, objective = quadratic_program(P, q, A, b, accuracy=accuracy)
    return x[:d], x[d], objective


def joint_primal(X, codes, costs, classes, U, cost, epsilon, accuracy=1e-11):
    """W, a row for each class, and the objective of the linear joint multiclass U-SVM."""
    rows = np.vstack([X, np.repeat(U, classes, axis=0)])
    labels = np.concatenate([codes, np.tile(np.arange(classes), len(U))])
    margins = np.concatenate([np.ones(len(X)), np.full(len(U) * classes, -epsilon)])
    weights = np.concatenate([np.broadcast_to(costs, len(X)), np.full(len(U) * classes, cost)])
    size, blocks, bounds = classes * X.shape[1], [], []
    for rival in range(classes):
        sides = [((k == rival) * 1.0 - (labels == k))[:, None] for k in range(classes)]
        blocks.append([*(sp.csr_matrix(side * rows) for side in sides), -sp.eye(len(rows))])
        bounds.append(-margins * (labels != rival))
    P = sp.diags(np.concatenate([np.ones(size), np.zeros(len(rows))]))
    q = np.concatenate([np.zeros(size), weights])
    x, objective = quadratic_program(P, q, sp.bmat(blocks), np.concatenate(bounds), accuracy=accuracy)
    return x[:size].reshape(classes, -1), objective


def coefficients(model, n, m):
    """A fitted model's coefficient for every labelled and Universum row, a row for each machine."""
    beta = np.zeros((len(model.dual_coef_), n + m))
    beta[:, np.concatenate([model.support_, n + model.universum_support_])] = model.dual_coef_
    return beta


def gamma_of(model, X, weights=1.0):
    if model.gamma != "scale":
        return model.gamma
    shares = np.broadcast_to(np.reshape(weights, (-1, 1)), X.shape)
    spread = np.average((X - np.average(X, weights=shares)) ** 2, weights=shares)
    return 1 / (X.shape[1] * spread) if spread else 1.0


def audit(model, X, y, U, weights=1.0):
    """A two-class model's violation of optimality and its primal objective, from its dual_coef_."""
    n, rows = len(y), np.vstack([dense(X), dense(U)])
    beta, signs = coefficients(model, n, U.shape[0])[0], np.where(y == model.classes_[1], 1.0, -1.0)
    costs, cost = model.C * np.broadcast_to(weights, n), model.C_universum
    if model.kernel == "linear":
        rows = rows.astype(np.longdouble)
        centred = rows - rows.mean(axis=0) * model.fit_intercept
        # Σβ is zero only up to rounding, so w depends on the origin. Judge the w that predicts.
        w = min(centred.T @ beta, rows.T @ beta, key=lambda w: np.abs(w - model.coef_[0]).max())
        values = (centred @ w).astype(float)
    else:
        gamma, used = gamma_of(model, rows[:n], weights), np.flatnonzero(beta)
        values = kernel_matrix(rows, rows[used], model.kernel, gamma, model.degree, model.coef0) @ beta[used]
    alpha, own, squared = signs * beta[:n], beta[n:], model.universum_loss == "squared"
    assert model.loss == "squared" or ((alpha >= 0) & (alpha <= costs * (1 + 1e-12))).all()
    assert squared or (np.abs(own) <= cost * (1 + 1e-12)).all()
    assert not model.fit_intercept or abs(beta.sum()) <= 1e-9 * np.abs(beta).sum()

    # Each row confines its decision value to an interval, and so the intercept too.
    least = np.where(alpha < costs * (1 - 1e-12), 1.0, -np.inf)
    most = np.where(alpha > 0, 1.0, np.inf)
    if model.loss == "squared":
        least = most = 1 - alpha / (2 * costs)
    low, high = np.where(signs > 0, least, -most), np.where(signs > 0, most, -least)
    if squared and cost:
        floor = ceiling = -own / (2 * cost)
    else:
        floor = np.where(own >= cost * (1 - 1e-12), -np.inf, np.where(own < 0, 1, -1) * model.epsilon)
        ceiling = np.where(own <= -cost * (1 - 1e-12), np.inf, np.where(own > 0, -1, 1) * model.epsilon)
    at_least, at_most = (np.append(low, floor) - values).max(), (np.append(high, ceiling) - values).min()
    violation = at_least - at_most if model.fit_intercept else max(at_least, -at_most)

    f = model.decision_function(X)
    g = np.abs(model.decision_function(U)) if U.shape[0] else np.zeros(0)
    losses = g**2 if squared else np.maximum(g - model.epsilon, 0)
    own_losses = (1 - signs * f) ** 2 if model.loss == "squared" else np.maximum(1 - signs * f, 0)
    return max(violation, 0), 0.5 * beta @ values + costs @ own_losses + cost * losses.sum()
