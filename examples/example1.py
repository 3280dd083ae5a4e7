"""The manual's example 1: the hypercube, on which a Universum of random averages does not help.

Cherkassky, Dhar and Dai (2011, Table III) report test errors of 26.63% for the SVM and 26.89% for the U-SVM.
"""

import argparse
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np

from usvm.matlab import (
    ExpwithValSet,
    generateHypercubedata,
    generateUnivSamp,
    getUnivProj,
    hist_of_output_with_univ,
)


def example1(repeats=10, size=1000, figures=Path("figures"), seed=None):
    rng = np.random.default_rng(seed)
    figures.mkdir(parents=True, exist_ok=True)
    RPred, RPredU, Finmodel, FinmodelU, Finoutput, FinoutputU, optparam = ({} for _ in range(7))

    for expno in range(1, repeats + 1):
        # Create the data
        trndata = generateHypercubedata(size, 1000, 200, random_state=rng)
        valdata = generateHypercubedata(size, 1000, 200, random_state=rng)
        tstdata = generateHypercubedata(5 * size, 1000, 200, random_state=rng)
        univdata = generateUnivSamp(trndata, size, 0.5, random_state=rng)

        # Define the parameters
        param = SimpleNamespace()
        param.cset = [0.01, 0.1, 1, 10, 100, 1000]
        param.Cset = [0.01, 0.03, 0.1, 0.3, 1, 3, 10]
        param.Gset = [0, 0.02, 0.05, 0.1, 0.2]
        param.t = "linear"

        # Run the experiment
        (
            RPred[expno], RPredU[expno], _, _, Finmodel[expno], FinmodelU[expno],
            Finoutput[expno], FinoutputU[expno], optparam[expno],
        ) = ExpwithValSet(trndata, valdata, tstdata, univdata, param)  # fmt: skip

        # Project the Universum
        dataProjunivproj = getUnivProj(Finmodel[expno], univdata)

        # Draw the projections
        train = Finoutput[expno].train
        h = hist_of_output_with_univ(train.projection, dataProjunivproj, train.nocls1, train.nocls2)
        risks = f"SVM {RPred[expno]:.2f}%, U-SVM {RPredU[expno]:.2f}%"
        h.suptitle(f"Standard SVM with random averages, run {expno}: {risks}")
        h.savefig(figures / f"example1_run{expno}.png")
        plt.close(h)

        # Print the outcome
        best = optparam[expno]
        print(f"Run {expno}: {risks}; C {best.c:g}, C* {best.C:g}, epsilon {best.G:g}")

    return RPred, RPredU, Finmodel, FinmodelU, Finoutput, FinoutputU, optparam


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--size", type=int, default=1000, help="training, validation and Universum rows")
    parser.add_argument("--figures", type=Path, default="figures", help="the folder for the histograms")
    parser.add_argument("--seed", type=int, default=0)
    results = example1(**vars(parser.parse_args()))
    for name, risks in zip(["SVM", "U-SVM"], results, strict=False):
        print(f"Mean test error, {name}: {np.mean(list(risks.values())):.2f}%")
