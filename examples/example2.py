"""The manual's example 2: MNIST 5 against 8, with the digit 1, 3 or 6 as the Universum.

Cherkassky, Dhar and Dai (2011, Table VI) report test errors of 1.47% for the SVM, and of 1.31%, 1.01% and
1.12% for the U-SVMs.
"""

import argparse
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np

from usvm.matlab import ExpwithValSet, getUnivProj, hist_of_output_with_univ, mnistdata


def example2(repeats=10, size=1000, figures=Path("figures"), seed=None, data_dir=None):
    source = {"random_state": np.random.default_rng(seed), "data_dir": data_dir}
    figures.mkdir(parents=True, exist_ok=True)
    RPred, RPredU_1, RPredU_3, RPredU_6, optparam_1, optparam_3, optparam_6 = ({} for _ in range(7))

    for expno in range(1, repeats + 1):
        # Create the data. All three Universums meet the labelled rows of the last call.
        trndata, valdata, tstdata, udata_1 = mnistdata(5, 8, 1, size // 2, size // 2, [], size, **source)
        trndata, valdata, tstdata, udata_3 = mnistdata(5, 8, 3, size // 2, size // 2, [], size, **source)
        trndata, valdata, tstdata, udata_6 = mnistdata(5, 8, 6, size // 2, size // 2, [], size, **source)

        # Define the parameters
        param = SimpleNamespace()
        param.cset = [0.01, 0.1, 1, 10, 100, 1000]
        param.gset = [2**-8, 2**-6, 2**-4, 2**-2, 1, 2**2, 2**4]
        param.Cset = [0.01, 0.03, 0.1, 0.3, 1, 3, 10]
        param.Gset = [0, 0.02, 0.05, 0.1, 0.2]
        param.t = "rbf"

        # Run the experiment
        RPred[expno], RPredU_1[expno], _, _, Finmodel, _, Finoutput, _, optparam_1[expno] = ExpwithValSet(
            trndata, valdata, tstdata, udata_1, param
        )
        param.cset = []
        param.c = optparam_1[expno].c
        param.g = optparam_1[expno].g
        _, RPredU_3[expno], *_, optparam_3[expno] = ExpwithValSet(trndata, valdata, tstdata, udata_3, param)
        _, RPredU_6[expno], *_, optparam_6[expno] = ExpwithValSet(trndata, valdata, tstdata, udata_6, param)

        for digit, udata, RPredU, best in [
            (1, udata_1, RPredU_1[expno], optparam_1[expno]),
            (3, udata_3, RPredU_3[expno], optparam_3[expno]),
            (6, udata_6, RPredU_6[expno], optparam_6[expno]),
        ]:
            # Project the Universum
            dataProjunivproj = getUnivProj(Finmodel, udata)

            # Draw the projections
            train = Finoutput.train
            h = hist_of_output_with_univ(train.projection, dataProjunivproj, train.nocls1, train.nocls2)
            risks = f"SVM {RPred[expno]:.2f}%, U-SVM {RPredU:.2f}%"
            h.suptitle(f"Standard SVM with digit {digit}, run {expno}: {risks}")
            h.savefig(figures / f"example2_run{expno}_digit{digit}.png")
            plt.close(h)

            # Print the outcome
            chosen = f"C {best.c:g}, C* {best.C:g}, gamma {best.g:g}, epsilon {best.G:g}"
            print(f"Run {expno}, digit {digit}: {risks}; {chosen}")

    return RPred, RPredU_1, RPredU_3, RPredU_6, optparam_1, optparam_3, optparam_6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--size", type=int, default=1000, help="training, validation and Universum rows")
    parser.add_argument("--figures", type=Path, default="figures", help="the folder for the histograms")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data-dir", help="the folder with mnist.npz; by default USVM_DATA, or a download")
    results = example2(**vars(parser.parse_args()))
    for name, risks in zip(["SVM", "digit 1", "digit 3", "digit 6"], results, strict=False):
        print(f"Mean test error, {name}: {np.mean(list(risks.values())):.2f}%")
