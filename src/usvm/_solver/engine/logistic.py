"""The logistic loss, by Newton's method with conjugate gradients in the kernel's own inner product.

    minimise  ½ Σₖ W[:, k]ᵀ K W[:, k] + Σᵢ costᵢ · (cross-entropy of F[i]) + Σᵤ costᵤ ‖F[u]‖²

where F = offsets + K W + b. With two classes, F has one column. All classes are solved together, on the
whole kernel matrix. Nothing here is compiled.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from usvm._runtime.types import Array
from usvm._solver.engine.settings import Setting, TrainingSet
from usvm._solver.optimisers.solution import Monitor, Solution

_NEWTON_STEPS, _CONJUGATE_STEPS = 200, 500


def logistic_megabytes(rows: int) -> float:
    """Return the memory, in MB, for the kernel matrix and its centred copy."""
    return 16 * rows**2 / 2**20


def absent_logit(rows: int) -> float:
    """Return the output for a class missing from a split. It never wins, as the other outputs sum to 0."""
    return -float(np.log(rows + 1))


def solve_logistic(
    training: TrainingSet, K: Array, setting: Setting, tol: float, monitor: Monitor
) -> list[Solution]:
    """Return a solution for each function. The targets are class probabilities, or ±1 with two classes."""
    targets = training.targets
    costs = np.append(setting.C * training.costs, np.full(len(K) - len(targets), setting.C_universum))
    if targets.shape[1] == 1:
        return _solve(K, (targets + 1) / 2, costs, training.intercept, tol, monitor)
    present = np.flatnonzero(targets.any(axis=0))
    absent = Solution(np.zeros(len(K)), np.zeros(len(K)), absent_logit(len(targets)), 0, 0.0, 0.0, None)
    solutions = [replace(absent, intercept=0.0)]  # the solution if only one class is present
    if len(present) > 1:
        solutions = _solve(K, targets[:, present], costs, training.intercept, tol, monitor)
    by_class = dict(zip(present.tolist(), solutions, strict=True))
    return [by_class.get(code, absent) for code in range(targets.shape[1])]


def _solve(
    K: Array, shares: Array, costs: Array, intercept: bool, tol: float, monitor: Monitor
) -> list[Solution]:
    if not intercept:
        return Logistic(K.__matmul__, shares, costs, 0.0).solve(tol, monitor)
    # Centring the rows in feature space changes only the intercept, and removes K's largest eigenvalue.
    means = K.mean(axis=0)
    centred = K - means - (means - means.mean())[:, None]
    constant = centred.trace() / len(K) / 10 + 1e-12 * abs(K.trace()) / len(K) or 1.0
    solutions = []
    for found in Logistic(centred.__matmul__, shares, costs, constant).solve(tol, monitor):
        beta = found.beta - found.beta.mean()
        level = float(means @ beta)
        moved = replace(found, beta=beta, values=found.values + level, intercept=found.intercept - level)
        solutions.append(moved)
    return solutions


@dataclass(frozen=True, eq=False)
class Logistic:
    """The problem above, for a K that is known only by its products."""

    times: Callable[[Array], Array]  # computes K W from W
    shares: Array  # class probabilities of the labelled rows, which come before the Universum rows
    costs: Array  # of every row
    constant: float  # a typical entry of K, which sets the intercepts' unit; 0 for no intercept
    offsets: Array | float = 0.0

    def solve(self, tol: float, monitor: Monitor) -> list[Solution]:
        """Run Newton's method. A *point* is W stacked on a row for b. Its *image* is K W stacked on b."""
        point, image = np.zeros((2, len(self.costs) + 1, self.shares.shape[1]))
        objective, chances = self._objective(point, image)
        failure: str | None = "precision"
        for _ in range(_NEWTON_STEPS):
            gradient = _with_sums(self._slopes(_outputs(image), chances), point)
            gradient_image = self._image(gradient)
            gap = max(float(np.vdot(gradient, gradient_image)), 0) / 2 / max(objective, 1e-300)
            if (violation := np.abs(_outputs(gradient_image)).max()) <= tol or (failure := monitor.limit()):
                break
            step, step_image = self._newton_step(gradient, gradient_image, chances, min(0.3, gap**0.25))
            monitor.record("Newton", 1, violation)
            failure = "precision"
            fall = 1e-4 * np.vdot(gradient, step_image)
            found = None
            # Keep halving while the objective falls: saturated probabilities make later steps expensive.
            for length in 0.5 ** np.arange(40):
                moved = point + length * step, image + length * step_image
                reached, new_chances = self._objective(*moved)
                if found and reached >= found[1] * (1 - 1e-12):
                    break
                if reached <= objective * (1 + 1e-14) + length * fall:
                    found = moved, reached, new_chances
            if not found:
                break
            (point, image), objective, chances = found
        failure = None if violation <= tol else failure
        steps = monitor.iterations
        return [
            Solution(beta, values[:-1], float(values[-1]), steps, float(violation), float(gap), failure)
            for beta, values in zip(point[:-1].T, image.T, strict=True)
        ]

    def _image(self, point: Array) -> Array:
        return np.vstack([self.times(point[:-1]), self.constant * point[-1]])

    def _objective(self, point: Array, image: Array) -> tuple[float, Array]:
        """Return the objective and the labelled rows' probabilities."""
        outputs = _outputs(image)
        count = len(self.shares)
        logits = outputs[:count] + self.offsets
        if logits.shape[1] == 1:
            totals, chances = np.logaddexp(0, logits[:, 0]), expit(logits)
        else:
            logits -= logits.max(axis=1, keepdims=True)
            chances = np.exp(logits)
            sums = chances.sum(axis=1)
            totals, chances = np.log(sums), chances / sums[:, None]
        losses = np.append(totals - (self.shares * logits).sum(axis=1), (outputs[count:] ** 2).sum(axis=1))
        return float(np.vdot(point[:-1], image[:-1]) / 2 + self.costs @ losses), chances

    def _slopes(self, outputs: Array, chances: Array) -> Array:
        """Return the derivative of the losses with respect to each output."""
        slopes = np.vstack([chances - self.shares, 2 * outputs[len(chances) :]])
        return np.asarray(slopes * self.costs[:, None])

    def _bent(self, change: Array, chances: Array) -> Array:
        """Multiply a change of the outputs by the losses' Hessian, in place."""
        labelled = change[: len(chances)]
        labelled -= np.einsum("ij,ij->i", chances, labelled)[:, None]
        labelled *= chances
        change[len(chances) :] *= 2
        change *= self.costs[:, None]
        return change

    def _newton_step(
        self, gradient: Array, gradient_image: Array, chances: Array, accuracy: float
    ) -> tuple[Array, Array]:
        """Return the step and its image, solving until the residual is `accuracy` times the gradient."""
        residual, image = -gradient, -gradient_image
        direction, direction_image = residual.copy(), image.copy()
        step, step_image = np.zeros((2, *gradient.shape))
        size = first = np.vdot(residual, image)
        for _ in range(_CONJUGATE_STEPS):
            bent = _with_sums(self._bent(_outputs(direction_image), chances), direction)
            if not (curvature := np.vdot(bent, direction_image)) > 0:
                break
            length = size / curvature
            step += length * direction
            step_image += length * direction_image
            residual -= length * bent
            image = self._image(residual)
            last = size
            if (size := np.vdot(residual, image)) <= accuracy**2 * first:
                break
            direction = residual + size / last * direction
            direction_image = image + size / last * direction_image
        return step, step_image


def _outputs(image: Array) -> Array:
    return np.asarray(image[:-1] + image[-1])


def _with_sums(slopes: Array, point: Array) -> Array:
    """Turn the losses' derivatives into the whole objective's gradient, laid out like a point."""
    return np.vstack([slopes + point[:-1], slopes.sum(axis=0)])
