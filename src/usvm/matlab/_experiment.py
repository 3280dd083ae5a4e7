"""The MATLAB package's three functions: the experiment, the Universum's projections and their histogram."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import Bunch

from usvm._compare.plots.display import ProjectionDisplay
from usvm._learn.estimators.search import UniversumSVCCV
from usvm._runtime.errors import InputError
from usvm._runtime.rows import as_rows, as_rows_like
from usvm._runtime.types import Array, Rows
from usvm._solver.kernels.expansion import Expansion
from usvm._solver.kernels.kernel import Kernel
from usvm.matlab._structs import Axis, examples, field, labelled, layout_of, numbers, required, text, whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_KERNELS = {"linear": "linear", "rbf": "rbf", "poly": "poly", "polynomial": "poly"}


def ExpwithValSet(
    trndata: Any, valdata: Any, tstdata: Any, univdata: Any, param: Any, *, examples_in: Axis | None = None
) -> tuple[float, float, float, float, Bunch, Bunch, Bunch, Bunch, Bunch]:
    """Tune an SVM and then a U-SVM on a validation set, and test both.

    Parameters
    ----------
    trndata, valdata, tstdata : struct
        ``X``, and ``y`` of ±1. The length of y tells whether the examples are X's rows or its columns.
    univdata : struct
        ``X``. Its ``y`` is not used.
    param : struct
        ``t``: "linear", "rbf" or "poly". ``cset``, ``gset``, ``dset``: values of C, gamma and the degree.
        ``Cset``: ratios C*/C. ``Gset``: values of ε. ``r``: the polynomial's offset, 0 if missing. A missing
        set defaults to the grid in the MATLAB package's manual, and the first entry wins a tie. If ``cset``
        is empty and ``c`` is given, the SVM is not tuned, and uses ``c``, ``g`` and ``d``.
    examples_in : {"rows", "columns"} or None, default=None
        Whether the examples of a square X are its rows or its columns. By default it is oriented like the
        other structs, or else in rows.

    Returns
    -------
    RPred, RPredU : float
        The test errors of the SVM and the U-SVM, in per cent.
    Remp, RempU : float
        Their training errors, in per cent.
    Finmodel, FinmodelU : struct
        ``alpha`` (nsv × 1, signed), ``sv.X`` (dim × nsv), ``b0``, ``nsv``, and the kernel in ``options``.
    Finoutput, FinoutputU : struct
        ``train.projection``: the decision values of the ``train.nocls1`` examples of class +1, then of the
        ``train.nocls2`` of class −1. ``test.projection``: those of the test examples, in their own order.
    optparam : struct
        ``c``, ``g``, ``d``, ``C`` (C* itself, not a ratio) and ``G``. Parameters that the kernel does not
        have are empty.

    Examples
    --------
    >>> from usvm.matlab import ExpwithValSet
    >>> data = {"X": [[3, 0], [4, 1], [0, 0], [1, 1]], "y": [1, 1, -1, -1]}
    >>> univdata = {"X": [[1.5, 0], [2, 0.5], [2.5, 1]]}
    >>> param = {"t": "linear", "cset": [10], "Cset": [0.1], "Gset": [0]}
    >>> RPred, RPredU, *rest = ExpwithValSet(data, data, data, univdata, param)
    >>> RPred, RPredU
    (0.0, 0.0)
    """
    layout = layout_of(trndata, valdata, tstdata, univdata, given=examples_in)
    X, y = labelled(trndata, "trndata", layout)
    X_val, y_val = labelled(valdata, "valdata", layout)
    X_test, y_test = labelled(tstdata, "tstdata", layout)
    X_test = as_rows_like(X_test, X, "tstdata.X")
    U = examples(required(univdata, "X", "univdata"), layout, 1, X.shape[1])
    search = _search(param).fit(X, y, X_universum=U, X_val=X_val, y_val=y_val)
    RPred, Remp, output = _assess(search.svm_, X, y, X_test, y_test)
    RPredU, RempU, outputU = _assess(search.best_estimator_, X, y, X_test, y_test)
    names = {"c": "C", "g": "gamma", "d": "degree", "C": "C_universum", "G": "epsilon"}
    optparam = Bunch(**{theirs: search.best_params_.get(ours, []) for theirs, ours in names.items()})
    model, modelU = _model(search.svm_, layout), _model(search.best_estimator_, layout)
    return RPred, RPredU, Remp, RempU, model, modelU, output, outputU, optparam


def _search(param: Any) -> UniversumSVCCV:
    word = text(required(param, "t", "param")).lower()
    if (kernel := _KERNELS.get(word)) is None:
        raise InputError(f"param.t must be 'linear', 'rbf' or 'poly', not {word!r}.")
    fixed = field(param, "cset") is None and field(param, "c") is not None
    if fixed and kernel != "linear":
        required(param, "g" if kernel == "rbf" else "d", "param")

    def grid(letter: str) -> list[float] | None:
        listed = numbers(field(param, f"{letter}set"))
        single = numbers(field(param, letter))
        return (single or listed if fixed else listed or single) or None

    degrees = grid("d")
    return UniversumSVCCV(
        search="published",
        kernel=kernel,
        Cs=grid("c"),
        gammas=grid("g"),
        degrees=degrees and [whole(degree, "A degree") for degree in degrees],
        ratios=numbers(field(param, "Cset")) or None,
        epsilons=numbers(field(param, "Gset")) or None,
        coef0=(numbers(field(param, "r")) or [0.0])[0],
    )


def _assess(svc: Any, X: Rows, y: Array, X_test: Rows, y_test: Array) -> tuple[float, float, Bunch]:
    """The test error, the training error, and the projections."""
    train, test = svc.decision_function(X), svc.decision_function(X_test)
    output = Bunch(
        train=Bunch(
            projection=train[np.argsort(-y, kind="stable")],
            nocls1=int((y > 0).sum()),
            nocls2=int((y < 0).sum()),
        ),
        test=Bunch(projection=test),
    )
    return (
        100 * float(np.mean((test > 0) != (y_test > 0))),
        100 * float(np.mean((train > 0) != (y > 0))),
        output,
    )


def _model(svc: Any, layout: Axis) -> Bunch:
    kernel = svc.expansion_.kernel
    return Bunch(
        alpha=svc.dual_coef_.T,
        sv=Bunch(X=svc.support_vectors_.T),
        b0=float(svc.intercept_[0]),
        nsv=svc.dual_coef_.shape[1],
        options=Bunch(t=kernel.kind, g=kernel.gamma, d=kernel.degree, r=kernel.coef0, examples_in=layout),
    )


def getUnivProj(model: Any, univdata: Any) -> Array:
    """Project the Universum onto a model's normal direction.

    Parameters
    ----------
    model : struct
        A model from `ExpwithValSet`. It may have been saved to a .mat file and loaded again.
    univdata : struct
        ``X``. If it is square, it must be oriented like the model's training data.

    Returns
    -------
    ndarray of shape (n_universum,)
        The decision values.

    Examples
    --------
    >>> from usvm.matlab import ExpwithValSet, getUnivProj
    >>> data = {"X": [[3, 0], [4, 1], [0, 0], [1, 1]], "y": [1, 1, -1, -1]}
    >>> univdata = {"X": [[1.5, 0], [2, 0.5], [2.5, 1]]}
    >>> param = {"t": "linear", "cset": [10], "Cset": [0.1], "Gset": [0]}
    >>> Finmodel = ExpwithValSet(data, data, data, univdata, param)[4]
    >>> bool(abs(getUnivProj(Finmodel, univdata)).max() < 1)
    True
    """
    options = required(model, "options", "model")
    (gamma,), (degree,), (coef0,) = (numbers(required(options, name, "model.options")) for name in "gdr")
    kernel = Kernel(text(field(options, "t")), gamma, int(degree), coef0)
    layout: Axis = "columns" if text(field(options, "examples_in")) == "columns" else "rows"
    alpha = np.array(numbers(required(model, "alpha", "model")))
    support = as_rows(examples(required(field(model, "sv"), "X", "model.sv"), "columns", 0, len(alpha)))
    width = support.shape[1]
    U = as_rows_like(examples(required(univdata, "X", "univdata"), layout, 1, width), support, "univdata.X")
    intercept = np.ravel(numbers(required(model, "b0", "model")))
    return Expansion(kernel, support, alpha[None, :], intercept).decision(U)[:, 0]


def hist_of_dataProj_with_univ(dataProj: Any, dataProjuniv: Any, N_cls1: int, N_cls2: int) -> "Figure":
    """Draw the histograms of projections, each scaled by its own number of examples.

    Parameters
    ----------
    dataProj : vector
        The projections of class +1, then those of class −1.
    dataProjuniv : vector
        The projections of the Universum.
    N_cls1, N_cls2 : int
        The sizes of the two classes.

    Returns
    -------
    matplotlib.figure.Figure
        A new pyplot figure.

    Examples
    --------
    >>> from usvm.matlab import hist_of_dataProj_with_univ
    >>> figure = hist_of_dataProj_with_univ([1.0, 1.2, -1.0, -1.4], [0.1, -0.2], 2, 2)
    >>> figure.savefig("histogram.png")
    """
    y = np.repeat([1, -1], [whole(N_cls1, "N_cls1"), whole(N_cls2, "N_cls2")])
    display = ProjectionDisplay.from_predictions(
        numbers(dataProj), y, universum_values=numbers(dataProjuniv), classes=[-1, 1]
    )
    figure: Figure = display.figure_
    return figure


hist_of_output_with_univ = hist_of_dataProj_with_univ
