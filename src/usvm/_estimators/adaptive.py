"""From labelled rows to the adaptive kernel's metric."""

from dataclasses import replace

import numpy as np

from usvm._examples import Examples
from usvm._kernels.metric import Metric
from usvm._runtime.threads import serial_blas
from usvm._sampling import class_sample
from usvm._solver.column_weights import STEPS, column_weights
from usvm._types import Array

_BATCH = 400  # rows of one step, which costs their cube


@serial_blas()
def metric_for(labelled: Examples) -> Metric:
    """It has seen the labels, so a held-out row must not be among these."""
    metric, random = Metric.of(labelled.X), np.random.default_rng(0)

    def batch() -> tuple[Array, Array]:
        rows = class_sample(labelled.codes, _BATCH, random)
        rows = np.sort(random.permutation(rows)[:_BATCH])  # very many classes make the sample larger
        targets = labelled.codes[rows, None] == np.unique(labelled.codes[rows])
        return metric.ranks_or_scores(labelled.X[rows]), targets - targets.mean(axis=0)

    batches = [batch() for _ in range(STEPS)] if len(labelled) > _BATCH else [batch()] * STEPS
    return replace(metric, weights=column_weights(batches, labelled.X.shape[1]))
