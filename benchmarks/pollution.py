"""MNIST 5 v 8 with a Universum of other digits, clean or with a fifth of it replaced by real 5s and 8s."""

import numpy as np

from benchmarks.common import heading, mean_and_error, row
from benchmarks.tasks import Task
from usvm import RampUniversumSVC, UniversumSVC, UniversumSVCCV

COSTS = (0.1, 0.3, 1, 3)  # of the Universum, chosen on the validation rows
MODELS = {"convex": UniversumSVC, "ramp": RampUniversumSVC}


def run(options):
    errors, plain = {name: [] for name in MODELS}, []
    for train, val, test, clean in Task("digits", ("5", "8"), 500).draws(range(options.draws), 1000):
        polluted, test = np.vstack([clean[:800], test[0][:200]]), (test[0][200:], test[1][200:])
        svm = UniversumSVCCV(loss="hinge").fit(*train, X_val=val[0], y_val=val[1]).svm_
        plain.append(1 - svm.score(*test))
        for name, model in MODELS.items():
            errors[name].append([])
            for U in (clean, polluted):
                fits = [
                    model(svm.C, gamma=svm.gamma, C_universum=cost).fit(*train, X_universum=U)
                    for cost in COSTS
                ]
                tuned = max(fits, key=lambda fit: fit.score(*val))
                errors[name][-1] += [1 - fits[2].score(*test), 1 - tuned.score(*test)]
    print(f"The plain SVM: {mean_and_error(plain)}.\n")
    heading("loss", "C_universum", "clean", "polluted", "harm")
    for column, cost in enumerate(("1", "tuned")):
        for name, values in errors.items():
            clean, polluted = np.transpose(values)[column::2]
            row(name, cost, *map(mean_and_error, (clean, polluted, polluted - clean)))
