"""The functions of Cherkassky and Dhar's MATLAB package, with the same names, fields and order of results.

A struct argument may be a dict, a namespace or what ``scipy.io.loadmat`` returns. A returned struct is a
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
