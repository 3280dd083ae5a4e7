"""The RBF kernel in float32, with distance and exponential fused into one vectorised loop."""

import numpy as np

from usvm._jit import bits_of, float32_from, vectorised
from usvm._threads import in_slices
from usvm._types import Array


def gaussian(products: Array, left: Array, right: Array, gamma: float, own: Array, out: Array) -> float:
    """Write exp(−γ(left + right − 2·products)), and return the largest value between two different rows.

    `own` gives, for each row, the column that is the same example, or −1.
    """
    scale = gamma / np.log(2)
    left, right = (scale * left).astype(np.float32), (scale * right).astype(np.float32)

    def run(rows: slice) -> float:
        if out is not products:
            out[rows] = products[rows]
        return _exponentiate(out[rows], left[rows], right, np.float32(2 * scale), own[rows])

    return max(in_slices(run, *out.shape))


@vectorised
def _exponentiate(block: Array, left: Array, right: Array, scale: np.float32, own: Array) -> float:
    f = np.float32
    largest = np.int32(0)
    for i in range(block.shape[0]):
        row, offset = block[i], left[i]
        if own[i] >= 0:
            row[own[i]] = f(-1e30)
        for j in range(len(row)):
            # 2^x = 2^whole · 2^part. The floor of 2^−60 keeps slow subnormals out of later products.
            x = min(max(scale * row[j] - (offset + right[j]), f(-60)), f(0))
            whole = np.floor(x + f(0.5))
            part = x - whole
            # The Chebyshev interpolant of 2^part on [−½, ½], good to 3e-9.
            power = f(0.000154614447)
            power = power * part + f(0.00134004282)
            power = power * part + f(0.00961805668)
            power = power * part + f(0.0555032723)
            power = power * part + f(0.240226509)
            power = power * part + f(0.693147207)
            bits = np.int32(bits_of(power * part + f(1)) + (np.int32(whole) << 23))
            row[j] = float32_from(bits)
            largest = max(largest, bits)
        if own[i] >= 0:
            row[own[i]] = 1
    return float(float32_from(largest))
