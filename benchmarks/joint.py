"""The joint multiclass model against a generic solver: five classes, 500 labelled and 500 Universum rows."""

import numpy as np
from sklearn.decomposition import PCA

from benchmarks.common import digits, duration, heading, row, timed
from tests.reference import joint_primal
from usvm import UniversumSVC

FEATURES = 100  # principal components; the generic solver's time grows with their square


def run(options):
    (X, y), U = digits(0, 1, 2, 3, 4), digits(5, 6, 7, 8, 9)[0][:500]
    reduce = PCA(FEATURES, random_state=0).fit(X[:500])
    X, y, U = reduce.transform(X[:500]), y[:500], reduce.transform(U)
    C, cost, epsilon = 0.1, 0.02, 0.05  # C*/C = n/(mL), as its authors set it
    model = UniversumSVC(
        C, C_universum=cost, epsilon=epsilon, kernel="linear", multi_class="joint", fit_intercept=False
    )
    ours, _ = timed(lambda: model.fit(X, y, X_universum=U), 3 * options.runs)
    generic, (_, optimum) = timed(lambda: joint_primal(X, y, C, 5, U, cost, epsilon, accuracy=1e-6), 1)
    f, g, own = model.decision_function(X), model.decision_function(U), y[:, None] == np.arange(5)
    labelled = ((f + ~own).max(axis=1) - f[own]).sum()
    objective = (
        0.5 * np.sum(model.coef_**2)
        + C * labelled
        + cost * np.maximum(g.max(axis=1)[:, None] - g - epsilon, 0).sum()
    )
    heading("solver", "time", "objective")
    row("usvm", duration(ours), f"{objective:.6g}")
    row("Clarabel, on the primal", duration(generic), f"{optimum:.6g}")
