"""A cell is one SVM and one U-SVM, tuned and tested on every draw: the unit of work and of saved progress."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from sklearn.base import clone
from sklearn.metrics import zero_one_loss
from sklearn.utils import Bunch
from sklearn.utils.class_weight import compute_sample_weight

from reproductions.samples import Sample
from usvm import UniversumSVCCV

# `svm` and `usvm` list the test errors of the draws, in per cent.
Errors: TypeAlias = Bunch


@dataclass(frozen=True)
class Cell:
    sampler: Callable[[int], Sample]
    search: dict[str, Any]  # the parameters of UniversumSVCCV
    draws: int = 10
    tune_once: bool = False  # on the first draw, whose parameters then serve for all

    @property
    def key(self) -> str:
        """Changes with any setting, the generators' defaults included."""
        settings = UniversumSVCCV(**self.search).get_params()
        return hashlib.sha256(repr((self, settings)).encode()).hexdigest()[:20]

    def __str__(self) -> str:
        return f"{self.sampler}, {self.search['search']} search"

    def tune(self, sample: Sample, seed: int) -> UniversumSVCCV:
        return UniversumSVCCV(**self.search, random_state=seed).fit(
            *sample.train, X_universum=sample.universum, X_val=sample.val.X, y_val=sample.val.y
        )

    def measure(self) -> Errors:
        errors = Bunch(svm=[], usvm=[])
        for seed in range(self.draws):
            sample = self.sampler(seed)
            if seed == 0 or not self.tune_once:
                search = self.tune(sample, seed)
                models = search.svm_, search.best_estimator_
            else:
                refitted = clone(search.best_estimator_).set_params(random_state=seed)
                models = (
                    clone(search.svm_).fit(*sample.train),
                    refitted.fit(*sample.train, X_universum=sample.universum),
                )
            X, y = sample.test
            costs = compute_sample_weight(search.class_weight, y)
            for name, model in zip(errors, models, strict=True):
                errors[name].append(100 * float(zero_one_loss(y, model.predict(X), sample_weight=costs)))
        return errors
