"""What UniverSVM solves, in its own terms: two variables for a Universum row, and Clarabel for each solve."""

import numpy as np

from tests.reference import quadratic_program


def solve(K, p, lower, upper, intercept):
    """Maximise pᵀa − ½aᵀKa in a box. The bias is the middle of what the optimality conditions allow."""
    free = np.flatnonzero(upper > lower)
    eye, ones = np.eye(len(free)), np.ones((int(intercept), len(free)))
    bounds = np.concatenate([np.zeros(len(ones)), upper[free], -lower[free]])
    a = np.zeros(len(p))
    a[free], _ = quadratic_program(
        K[np.ix_(free, free)], -p[free], np.vstack([ones, eye, -eye]), bounds, equalities=len(ones)
    )
    g = p - K @ a
    return a, (g[a < upper - 1e-6].max() + g[a > lower + 1e-6].min()) / 2 if intercept else 0.0


def fit(
    K, y, m=0, u=0, *, c=1.0, C=1.0, G=0.05, o=0, V=0, s=-1.0, S=0.0, z=None, w=None, a=1e4, b=1, ridge=0
):
    """A coefficient for each row of K (labelled, m Universum, u unlabelled), and the bias."""
    n = len(y)
    z = c * n / max(u, 1) if z is None else z
    never = -np.inf
    # Each variable: its row, sign, linear term, cost, ramp threshold, and whether the first solve has it.
    variables = [(i, y[i], y[i], c, s if V == 2 else never, True) for i in range(n)]
    for sign in (-1, 1):
        variables += [(n + j, sign, -sign * G, C, s - G - 1 if o else never, V != 2) for j in range(m)]
        variables += [(n + m + j, sign, sign, z, S, False) for j in range(u)]
    rows, signs, p, costs, thresholds, first = map(np.array, zip(*variables, strict=True))
    lower, upper = np.minimum(signs * costs, 0.0), np.maximum(signs * costs, 0.0)
    spread = np.eye(len(K))[rows]
    if u and a:
        spread = np.vstack([spread, (np.arange(len(K)) >= n + m) / u])
        p = np.append(p, np.mean(y) if w is None else w)
    extra = len(spread) - len(rows)
    Q = spread @ K @ spread.T
    Q[: len(rows), : len(rows)] += ridge * (rows[:, None] == rows) / costs

    def solved(low, high):
        return solve(Q, p, np.append(low, [-a] * extra), np.append(high, [a] * extra), b)

    alpha, bias = solved(lower * first, upper * first)
    shift = np.zeros(len(rows)) if first.all() else None
    for _ in range(50):
        previous, shift = shift, signs * costs * (signs * (Q @ alpha + bias)[: len(rows)] < thresholds)
        if np.array_equal(previous, shift):
            break
        alpha, bias = solved(lower - shift, upper - shift)
    return alpha @ spread, bias
