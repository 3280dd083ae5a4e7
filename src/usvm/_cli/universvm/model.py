"""A trained machine, and the model file.

A multiclass file is one model after another, each led by the fields `label` and `machines`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from usvm._cli.universvm.options import number
from usvm._files.errors import FileError
from usvm._files.libsvm import libsvm_tables, stack
from usvm._files.table import LABELS
from usvm._files.text import read_lines
from usvm._runtime.errors import quoted
from usvm._runtime.types import Array, SparseRows
from usvm._solver.kernels.expansion import Expansion
from usvm._solver.kernels.kernel import Kernel
from usvm._solver.kernels.layout import ColumnLayout

_WORDS = {"linear": "linear", "poly": "polynomial", "rbf": "rbf", "sigmoid": "sigmoid"}
_KINDS = {word: kind for kind, word in _WORDS.items()}
_NEEDED = {"linear": (), "poly": ("kgamma", "degree"), "rbf": ("kgamma",), "sigmoid": ("kgamma",)}
_NUMBERS = ("label", "machines", "b0", "kgamma", "degree", "coef0", "alpha0", "total_sv")


@dataclass(frozen=True)
class Machine:
    """f(x) = Σ coefficientᵢ k(rowᵢ, x) + bias. Under -M, `label` is its class in one-vs-rest."""

    kernel: Kernel
    rows: SparseRows
    coefficients: Array
    bias: float
    label: int | None = None

    def decide(self, X: SparseRows) -> Array:
        width = max(X.shape[1], self.rows.shape[1])
        rows = _widened(self.rows, width)
        weights = None
        if self.kernel.kind == "linear":
            layout = ColumnLayout.of([rows], centre=False)
            weights, _ = layout.weights(layout.convert([rows]).combine(self.coefficients)[None])
        expansion = Expansion(self.kernel, rows, self.coefficients[None], np.array([self.bias]), weights)
        return expansion.decision(_widened(X, width))[:, 0]

    def __sub__(self, other: "Machine") -> "Machine":
        coefficients = np.concatenate([self.coefficients, -other.coefficients])
        return Machine(self.kernel, stack([self.rows, other.rows]), coefficients, self.bias - other.bias)


def _widened(rows: SparseRows, width: int) -> SparseRows:
    wide: SparseRows = sp.csr_matrix((rows.data, rows.indices, rows.indptr), shape=(rows.shape[0], width))
    return wide


def model_lines(machines: list[Machine]) -> Iterator[str]:
    for machine in machines:
        kernel, rows = machine.kernel, machine.rows
        if machine.label is not None:
            yield f"label {machine.label}"
            yield f"machines {len(machines)}"
        yield f"b0 {_exact(machine.bias)}"
        yield f"kernel_type {_WORDS[str(kernel.kind)]}"
        yield f"kgamma {_exact(kernel.gamma)}"
        yield f"degree {kernel.degree}"
        yield f"coef0 {_exact(kernel.coef0)}"
        yield f"total_sv {rows.shape[0]}"
        yield "SV"
        for coefficient, (start, end) in zip(machine.coefficients, pairwise(rows.indptr), strict=True):
            pairs = zip(rows.indices[start:end].tolist(), rows.data[start:end].tolist(), strict=True)
            yield f"{_exact(coefficient)} " + "".join(f" {index}:{_exact(value)} " for index, value in pairs)


def _exact(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def read_model(path: Path) -> list[Machine]:
    lines = list(read_lines(path, whole=True))
    starts = [at for at, line in enumerate(lines) if line.split(maxsplit=1)[:1] == ["label"]]
    spans = list(pairwise([0, *starts[1:], len(lines)]))
    machines = [_machine(path, lines, start, end, len(spans)) for start, end in spans]
    if not lines[-1].endswith("\n"):
        raise FileError(path, "ends inside a line. Is it cut short?", f"line {len(lines)}")
    return machines


def _machine(path: Path, lines: list[str], start: int, end: int, count: int) -> Machine:
    body = next((at + 1 for at in range(start, end) if lines[at].strip() == "SV"), None)
    if body is None:
        raise FileError(path, "is not a UniverSVM model: no line SV ends its header.")
    kind, header = _header(path, lines, start, body - 1)
    if header.get("machines", 1) != count:
        raise FileError(path, f"has {count} machines, not {header.get('machines', 1):g}. Is it cut short?")
    matrices, numbers = [sp.csr_matrix((0, 1))], []
    for table in libsvm_tables(path, ["".join(lines[body:end])], body + 1):
        matrices.append(table.matrix)
        for row, text in enumerate(table.typed(LABELS)):
            numbers.append(number(text))
            if math.isnan(numbers[-1]):
                raise table.error(row, "a support vector must start with its coefficient.")
    coefficients = np.array(numbers)
    if len(numbers) < header.get("total_sv", 0):
        raise FileError(
            path, f"has {len(numbers)} of its {header['total_sv']:g} support vectors. Is it cut short?"
        )
    alpha0 = header.get("alpha0")
    if alpha0:
        # alpha0 multiplies the mean of the unlabelled rows, which are stored with a coefficient of 0.
        unlabelled = coefficients == 0
        if not unlabelled.any():
            raise FileError(path, "has alpha0, but no unlabelled rows for it to multiply.")
        coefficients[unlabelled] = alpha0 / unlabelled.sum()
    kernel = Kernel(kind, header.get("kgamma", 1.0), int(header.get("degree", 3)), header.get("coef0", 0.0))
    machine = Machine(kernel, stack(matrices), coefficients, header["b0"])
    return replace(machine, label=int(header["label"])) if "label" in header else machine


def _header(path: Path, lines: list[str], start: int, end: int) -> tuple[str, dict[str, float]]:
    kind, header = "", {}
    for at in range(start, end):
        match lines[at].split():
            case []:
                pass
            case ["kernel_type", "custom"]:
                raise FileError(
                    path, "does not say which rows of its precomputed kernel it uses. Train it again."
                )
            case ["kernel_type", word] if word in _KINDS:
                kind = _KINDS[word]
            case [name, text] if name in _NUMBERS and not math.isnan(number(text)):
                header[name] = number(text)
            case _:
                raise FileError(path, f"{quoted(lines[at].strip())} is not a header field.", f"line {at + 1}")
    missing = [name for name in ("b0", *_NEEDED[kind]) if name not in header] if kind else ["kernel_type"]
    if missing:
        raise FileError(path, f"lacks the field {missing[0]}.")
    if kind == "poly" and (header["degree"] < 0 or header["degree"] % 1):
        raise FileError(
            path, f"has the degree {header['degree']:g}, which is not a whole number of at least 0."
        )
    if kind == "rbf" and header["kgamma"] < 0:
        raise FileError(path, "has an RBF kernel with a negative kgamma.")
    return kind, header
