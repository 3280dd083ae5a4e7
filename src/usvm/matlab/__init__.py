"""The interfaces of the MATLAB Universum SVM package, with its names, fields and order of results.

A struct going in may be a dict, a namespace or what ``scipy.io.loadmat`` returns. One coming out is a
``sklearn.utils.Bunch``, whose fields are both attributes and keys, and which ``scipy.io.savemat`` can write.
"""

from usvm.matlab._data import generateHypercubedata, generateUnivSamp, mnistdata
from usvm.matlab._experiment import (
    ExpwithValSet,
    getUnivProj,
    hist_of_dataProj_with_univ,
    hist_of_output_with_univ,
)

__all__ = [
    "ExpwithValSet",
    "generateHypercubedata",
    "generateUnivSamp",
    "getUnivProj",
    "hist_of_dataProj_with_univ",
    "hist_of_output_with_univ",
    "mnistdata",
]
