"""The work that the speed benchmark times. It uses only released names, so an older checkout can run it.

`python -m benchmarks.workloads NAME RUNS` prints the median seconds of one.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import normalize, scale
from sklearn.svm import SVC, LinearSVR

import usvm
from benchmarks import rivals
from benchmarks.common import digits, mnist, timed
from benchmarks.tasks import reuters
from usvm.datasets import make_hypercube
from usvm.universum import RandomAveraging

COSTS, GAMMA = (10.0, 1.0, 0.05), 2.0**-6  # C, C_universum and epsilon of the kernel fits


def median_time(work, runs):
    """After one call that loads the compiled code. Quick work is repeated for about a second."""
    work.run()
    first, _ = timed(work.run, 1)
    return timed(work.run, max(runs, min(int(1 / first), 1000)))


def product_time(entries, rows, dtype):
    """The seconds of this many dot products at the machine's best rate, over the commonly filled columns."""
    width = np.count_nonzero(np.mean(rows != 0, axis=0) >= 0.15)
    A, B, out = np.ones((2048, width), dtype), np.ones((width, 4096), dtype), np.ones((2048, 4096), dtype)
    return entries / out.size * min(timed(lambda: np.matmul(A, B, out=out), 1)[0] for _ in range(7))


class Work:
    def run(self):
        raise NotImplementedError

    def floor(self, result):
        """The seconds of the arithmetic or the memory traffic that this result cannot do without."""

    def objective(self, result):
        """The primal objective of what `run` or a rival returned, if that is a model."""

    def rivals(self, result):
        """Each rival's name, whether it takes long, and a function that prepares and returns its call."""
        return []


class Search(Work):
    def __init__(self, data, kernel="rbf", libraries=("scikit-learn",)):
        self.X, self.signs, self.U, self.X_val, self.signs_val = data
        self.kernel, self.libraries = kernel, libraries

    def run(self):
        search = usvm.UniversumSVCCV(search="published", kernel=self.kernel)
        search.fit(self.X, self.signs, X_universum=self.U, X_val=self.X_val, y_val=self.signs_val)
        return search.best_estimator_, [search.best_params_[key] for key in ("C", "C_universum", "epsilon")]

    def floor(self, result):
        if sp.issparse(self.X):
            return None
        size = len(self.X) + len(self.U)
        return product_time((size / 2 + len(self.X_val)) * size, self.X, np.float32)

    def objective(self, result):
        model, costs = result
        return rivals.objective(model, self.X, self.signs, self.U, *costs)

    def rivals(self, result):
        def prepare(module, dtype):
            X, U, X_val = (part.astype(dtype) for part in (self.X, self.U, self.X_val))
            return partial(
                rivals.published_search, module, X, self.signs, U, X_val, self.signs_val, self.kernel
            )

        for name, library in rivals.libraries().items():
            if name in self.libraries:
                yield name, True, partial(prepare, *library)


class KernelFit(Work):
    def __init__(self, X, signs, U, libraries=("scikit-learn", "intelex")):
        self.X, self.signs, self.U, self.libraries = X, signs, U, libraries

    def run(self):
        C, cost, epsilon = COSTS
        model = usvm.UniversumSVC(C, C_universum=cost, epsilon=epsilon, gamma=GAMMA, cache_size=rivals.CACHE)
        return model.fit(self.X, self.signs, X_universum=self.U)

    def floor(self, model):
        return product_time(len(model.support_vectors_) * (len(self.X) + len(self.U)), self.X, np.float32)

    def objective(self, model):
        return rivals.objective(model, self.X, self.signs, self.U, *COSTS)

    def rival_fit(self, module, dtype):
        X, U = self.X.astype(dtype), self.U.astype(dtype)
        return partial(rivals.fit, module, X, self.signs, U, *COSTS, gamma=GAMMA)

    def rivals(self, model):
        for name, library in rivals.libraries().items():
            if name in self.libraries:
                yield name, name != "intelex", partial(self.rival_fit, *library)


class Batch(Work):
    def __init__(self, fit, rows):
        self.fit, self.model, self.rows = fit, fit.run(), rows

    def run(self):
        return self.model.predict(self.rows)

    def floor(self, labels):
        support = self.model.support_vectors_
        return product_time(len(support) * len(self.rows), support, np.float64)

    def rivals(self, labels):
        if "intelex" in rivals.libraries():
            fit = self.fit.rival_fit(rivals.libraries()["intelex"][0], np.float64)
            yield "intelex, float64", False, lambda: partial(fit().predict, self.rows)


class OneRow(Work):
    def __init__(self, X, y):
        self.X, self.y, self.row = X, y, X[:1]
        self.model = usvm.UniversumSVC(10).fit(X, y)

    def run(self):
        return self.model.predict(self.row)

    def floor(self, labels):
        support = self.model.support_vectors_
        vector = np.ones(support.shape[1])
        return timed(lambda: support @ vector, 100)[0]

    def rivals(self, labels):
        yield "`SVC`", False, lambda: partial(SVC(C=10).fit(self.X, self.y).predict, self.row)


class StoredModel(Work):
    """One row of a data frame, through the model that the command trains on its CSV file."""

    def __init__(self, X, y):
        table = pd.DataFrame(X).add_prefix("pixel ")
        self.row = table.iloc[:1].copy()
        with tempfile.TemporaryDirectory() as folder:
            table.assign(label=y).to_csv(Path(folder, "rows.csv"), index=False)
            command = ["train", "rows.csv", "-o", "model", "-C", "10", "--gamma", "scale"]
            subprocess.run(
                [sys.executable, "-m", "usvm", *command], cwd=folder, check=True, capture_output=True
            )
            self.model = usvm.load(Path(folder, "model"))

    def run(self):
        return self.model.predict(self.row)


class LinearFit(Work):
    costs = 1.0, 0.1, 0.05

    def __init__(self, X, signs, U):
        self.X, self.signs, self.U = X, signs, U

    def run(self):
        C, cost, epsilon = self.costs
        model = usvm.UniversumSVC(C, C_universum=cost, epsilon=epsilon, kernel="linear")
        return model.fit(self.X, self.signs, X_universum=self.U)

    def floor(self, model):
        weights = np.ones(self.X.shape[1])
        return model.n_iter_[0] / self.X.shape[0] * timed(lambda: self.X @ weights, 5)[0]

    def objective(self, model):
        return rivals.objective(model, self.X, self.signs, self.U, *self.costs)

    def rivals(self, model):
        """`LinearSVR` at the loosest tolerances that come within 0.01% and within 0.001% of our objective."""
        problem, ours = rivals.regression(self.X, self.signs, self.U, *self.costs), self.objective(model)
        tolerances = [1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6]

        def prepare(excess):
            while True:
                fit = partial(
                    LinearSVR(epsilon=rivals.TUBE, tol=tolerances[0], max_iter=10**5, random_state=0).fit,
                    *problem,
                )
                if len(tolerances) == 1 or self.objective(fit()) <= ours * (1 + excess):
                    return fit
                del tolerances[0]

        yield "`LinearSVR` within 0.01%", False, partial(prepare, 1e-4)
        yield "`LinearSVR` within 0.001%", len(self.signs) > 10**4, partial(prepare, 1e-5)


def generated_text(n, words=50_000, length=30):
    """Sparse unit rows with a noisy linear rule. The tenth nearest its boundary is the Universum."""
    random = np.random.default_rng(0)
    columns = (words * random.random(n * length) ** 3).astype(np.int32)
    rows = sp.csr_matrix(
        (random.random(n * length), columns, np.arange(0, n * length + 1, length)), shape=(n, words)
    )
    rows.sum_duplicates()
    rows = normalize(rows)
    score = rows @ random.normal(size=words) + 0.3 * random.normal(size=n)
    near = np.abs(score) < np.quantile(np.abs(score), 0.1)
    return rows[~near], np.sign(score[~near]), rows[near]


def drawn(X, signs, U, n):
    random = np.random.default_rng(0)
    train, val = np.split(random.permutation(len(signs))[: 2 * n], 2)
    return X[train], signs[train], U[random.permutation(U.shape[0])[:1000]], X[val], signs[val]


def five_eight():
    X, y = digits(5, 8)
    return X, np.where(y == 8, 1.0, -1.0), digits(3)[0]


def all_of_mnist():
    X, y = digits(*range(8))
    return X, np.where(y < 4, 1.0, -1.0), digits(8, 9)[0]


def hypercube():
    (X, y), validation = (make_hypercube(1000, random_state=seed) for seed in (0, 1))
    return X, y, RandomAveraging(1000).generate(X, y, 0), *validation


def some(X, y, count=2000):
    rows = np.random.default_rng(0).permutation(len(y))[:count]
    return X[rows], y[rows]


def breast_cancer():
    X, y = load_breast_cancer(return_X_y=True)
    return scale(X), y


WORKLOADS = {
    "published search, MNIST": lambda: Search(drawn(*five_eight(), 1000), "rbf", ["scikit-learn", "intelex"]),
    # intelex does not finish the hypercube's C_universum=0.3, epsilon=0 in ten minutes.
    "published search, hypercube": lambda: Search(hypercube(), "linear"),
    "published search, RCV1": lambda: Search(drawn(*reuters(), 1000)),
    "plain SVM, 11,272 rows": lambda: KernelFit(*five_eight()[:2], np.empty((0, 784))),
    "U-SVM, 17,403 rows": lambda: KernelFit(*five_eight()),
    "predicting 60,000 rows with it": lambda: Batch(KernelFit(*five_eight()), mnist().X_train / 255),
    "one row, breast cancer": lambda: OneRow(*breast_cancer()),
    "one row, MNIST": lambda: OneRow(*some(*five_eight()[:2])),
    "one row, RCV1": lambda: OneRow(*some(*reuters()[:2])),
    "one row, MNIST, from `usvm train`": lambda: StoredModel(*some(*five_eight()[:2])),
    "linear, RCV1": lambda: LinearFit(*reuters()),
    "linear, 200,000 generated rows": lambda: LinearFit(*generated_text(200_000)),
}

if __name__ == "__main__":
    print(median_time(WORKLOADS[sys.argv[1]](), int(sys.argv[2]))[0])
